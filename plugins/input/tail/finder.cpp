#include "plugins/input/tail/finder.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "pipeline/os/glob.h"
#include "plugins/input/tail/spool.h"

namespace lagline::tail {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinksFollowed = 16;
constexpr size_t kMaxFoldersSearched = 1000;
constexpr std::array kArchivesBeside{"old/", "archive/", "archives/", "archived/", "backup/"};

/// Unlike realpath(), this also works for a link whose target is missing, as it is in the middle of a rotation.
std::string resolve_links(fs::path path) {
  std::error_code error;
  for (int followed = 0; followed < kMaxLinksFollowed && fs::is_symlink(path, error); ++followed) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return fs::weakly_canonical(path, error);
}

/// With a slash at the end, or empty if there is no such folder.
std::string real_folder(const std::string& folder) {
  std::error_code error;
  return fs::canonical(folder.empty() ? "." : folder, error) / "";
}

/// The folders that `glob` matches, written as in the glob. Both end in a slash, or are empty for the current folder.
std::vector<std::string> expand_folders(const std::string& glob) {
  const std::string prefix = glob.starts_with('/') ? "" : "./";
  errno = 0;
  std::vector<std::string> folders = expand_glob(prefix + glob);
  check_for_lack_of_descriptors();
  for (std::string& folder : folders) folder.erase(0, prefix.size());
  return folders;
}

/// This folder is searched only as a guess, so it is not an error if access is denied.
bool may_list(const std::string& folder) { return ::access(folder.c_str(), R_OK | X_OK) == 0; }

struct Entry {
  std::string name;
  uint64_t inode;
  bool may_be_link;
};

class FileSearch {
 public:
  FileSearch(const PathPatterns& patterns, const KnownFiles& known) : patterns_(patterns), known_files_(known) {}

  FindResult run() && {
    for (const std::string& glob : patterns_.included) {
      if (!find_covered(glob)) found_.unmatched_globs.push_back(glob);
    }
    for (const auto& [target, path] : found_.links) list(folder_of(target));
    std::set<ArchiveFolder> archives = known_files_.archives;
    for (const auto& [real, folder] : folders_) {
      archives.emplace(real, real);
      for (const std::string& below : folder.subfolders) {
        if (is_usual_archive(below, real) && may_list(below)) archives.emplace(below, real);
      }
    }
    for (const std::string& home : known_files_.search_around) add_folders_around(home, archives);
    for (const auto& [archive, home] : archives) find_relatives(archive, home);
    for (auto& [id, seen] : found_.files) {
      if (seen.is_covered) find_origin(seen, seen.real_path);
    }
    return std::move(found_);
  }

 private:
  struct Folder {
    std::vector<Entry> entries;
    std::vector<std::string> subfolders;
    std::set<std::string> spellings;  // in the patterns
  };

  /// False if the glob matches nothing.
  bool find_covered(const std::string& glob) {
    const std::string name_glob = name_of(glob);
    const std::vector<std::string> spellings = expand_folders(folder_of(glob));
    note_folders_above(folder_of(glob), spellings.empty());
    bool matched = false;
    for (const std::string& spelling : spellings) {
      const std::string real = real_folder(spelling);
      if (real.empty()) continue;
      Folder& folder = list(real);
      folder.spellings.insert(spelling);
      for (const Entry& entry : folder.entries) {
        if (!glob_matches(name_glob, entry.name)) continue;
        std::string path = spelling + entry.name;
        if (patterns_.excludes(path)) continue;
        std::string real_path = entry.may_be_link ? resolve_links(real + entry.name) : real + entry.name;
        if (real_path.empty()) continue;
        if (real_path != real + entry.name) found_.links.try_emplace(real_path, path);
        if (!add({.path = path, .real_path = real_path, .is_covered = true})) continue;
        covered_.try_emplace(std::move(real_path), std::move(path));
        matched = true;
      }
    }
    return matched;
  }

  /// Notes the folders in which a new folder that matches `glob` would appear.
  void note_folders_above(std::string glob, bool is_missing) {
    while (glob.size() > 1 && (is_missing || glob.find_first_of("*?[") != std::string::npos)) {
      glob = folder_of(glob.substr(0, glob.size() - 1));
      const std::vector<std::string> folders = expand_folders(glob);
      for (const std::string& folder : folders) {
        if (std::string real = real_folder(folder); !real.empty()) found_.folders.insert(std::move(real));
      }
      is_missing = folders.empty();
    }
  }

  /// Adds the folders up to two levels down, such as archive/2021-01/, and sibling folders with common archive names.
  void add_folders_around(const std::string& home, std::set<ArchiveFolder>& archives) {
    std::vector<std::string> around = list(home).subfolders;
    const size_t children = around.size();
    for (const char* name : kArchivesBeside) around.push_back(real_folder(home + "../" + name));
    for (size_t index = 0; index < std::min(around.size(), kMaxFoldersSearched); ++index) {
      const std::string folder = around[index];
      if (folder.empty() || !may_list(folder)) continue;
      archives.emplace(folder, home);
      if (index >= children + kArchivesBeside.size()) continue;
      const std::vector<std::string>& below = list(folder).subfolders;
      around.insert(around.end(), below.begin(), below.end());
    }
  }

  void find_relatives(const std::string& archive, const std::string& home) {
    for (const Entry& entry : list(archive).entries) {
      FoundFile seen{.real_path = archive + entry.name};
      if (found_paths_.contains(seen.real_path)) continue;
      if (is_spool_file(entry.name)) {
        if (known_files_.inodes.contains(entry.inode)) add(std::move(seen));
        continue;
      }
      const std::string at_home = home + entry.name;
      const std::string plain(without_compression_ending(at_home));
      std::string path = archive == home && plain == at_home ? "" : path_to(plain);
      seen.was_covered = archive == home && !path.empty();
      find_origin(seen, at_home);
      if (archive != home && !path.empty() && !seen.rotated) {
        seen.rotated = {.origin = plain};
        seen.origin_path = path;
      }
      seen.path = seen.was_covered ? std::move(path) : seen.origin_path;
      if (!seen.path.empty() || known_files_.inodes.contains(entry.inode)) add(std::move(seen));
    }
  }

  /// A file that exists or once existed is a better guess than a name that only matches the patterns.
  void find_origin(FoundFile& seen, const std::string& at_home) const {
    std::vector<RotatedName> names = rotated_names(at_home);
    const auto choose = [&](const auto& path_of) {
      for (RotatedName& name : names) {
        seen.origin_path = path_of(name);
        if (seen.origin_path.empty()) continue;
        seen.rotated = std::move(name);
        return true;
      }
      return false;
    };
    if (choose([this](const RotatedName& name) { return known_path_to(name.origin); })) return;
    if (std::optional<RotatedName> learned = known_files_.schemes.match(seen.real_path); learned && !seen.is_covered) {
      seen.origin_path = known_path_to(learned->origin);
      seen.rotated = std::move(learned);
      return;
    }
    choose([&](const RotatedName& name) {
      const bool is_own_file = seen.is_covered || seen.was_covered;
      const bool is_credible = is_own_file ? name.likelihood == RotatedName::Likelihood::Certain : !name.is_uncertain();
      return is_credible ? path_to(name.origin) : "";
    });
  }

  /// The covered path of a file that is followed, or was. Empty if there is none.
  [[nodiscard]] std::string known_path_to(const std::string& real_path) const {
    for (const auto* paths : {&covered_, &found_.links, &known_files_.origins}) {
      if (const auto found = paths->find(real_path); found != paths->end()) return found->second;
    }
    return {};
  }

  /// The same, or else the covered path that such a file would have.
  [[nodiscard]] std::string path_to(const std::string& real_path) const {
    if (std::string known = known_path_to(real_path); !known.empty()) return known;
    const auto folder = folders_.find(folder_of(real_path));
    if (folder == folders_.end()) return {};
    for (const std::string& spelling : folder->second.spellings) {
      if (std::string path = spelling + name_of(real_path); patterns_.covers(path)) return path;
    }
    return {};
  }

  bool add(FoundFile found_file) {
    const std::optional<FileStatus> status = status_of(found_file.real_path);
    if (!status) return false;
    found_file.status = *status;
    found_paths_.insert(found_file.real_path);
    found_.files.try_emplace(status->id, std::move(found_file));
    return true;
  }

  Folder& list(const std::string& real) {
    const auto [place, is_new] = folders_.try_emplace(real);
    Folder& folder = place->second;
    if (!is_new) return folder;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(real.c_str()), ::closedir);
    if (!listing) {
      check_for_lack_of_descriptors();
      if (errno != ENOENT && errno != ENOTDIR) found_.unreadable[real] = errno_text();
      return folder;
    }
    found_.folders.insert(real);
    while (const dirent* entry = ::readdir(listing.get())) {
      if (entry->d_type != DT_DIR) {
        folder.entries.push_back({entry->d_name, entry->d_ino, entry->d_type != DT_REG});
      } else if (entry->d_name[0] != '.') {
        folder.subfolders.push_back(real + entry->d_name + '/');
      }
    }
    std::ranges::sort(folder.entries, {}, &Entry::name);
    return folder;
  }

  const PathPatterns& patterns_;
  const KnownFiles& known_files_;
  std::map<std::string, Folder> folders_;  // by real path
  std::set<std::string> found_paths_;
  std::map<std::string, std::string> covered_;  // real path to covered path
  FindResult found_;
};

}  // namespace

FindResult find_files(const PathPatterns& patterns, const KnownFiles& known) {
  return FileSearch(patterns, known).run();
}

}  // namespace lagline::tail
