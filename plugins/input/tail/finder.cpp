#include "plugins/input/tail/finder.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "pipeline/os/glob.h"

namespace lagline::tail {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinksFollowed = 16;

/// Unlike realpath(), this also answers for a link whose target is missing, as it is in the middle of a rotation.
std::string resolve_links(fs::path path) {
  std::error_code error;
  for (int followed = 0; followed < kMostLinksFollowed && fs::is_symlink(path, error); ++followed) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return fs::weakly_canonical(path, error);
}

/// With a slash at the end, or empty if there is no such folder.
std::string real_folder(const std::string& folder) {
  std::error_code error;
  return fs::canonical(folder.empty() ? "." : folder, error) / "";
}

/// The folders that `glob` matches, spelt as it spells them. Both end in a slash, or are empty for the current one.
std::vector<std::string> expand_folders(const std::string& glob) {
  const std::string prefix = glob.starts_with('/') ? "" : "./";
  errno = 0;
  std::vector<std::string> folders = expand_glob(prefix + glob);
  check_for_lack_of_descriptors();
  for (std::string& folder : folders) folder.erase(0, prefix.size());
  return folders;
}

struct Entry {
  std::string name;
  uint64_t inode;
  bool may_be_link;
};

class Search {
 public:
  Search(const PathPatterns& patterns, const Leads& leads) : patterns_(patterns), leads_(leads) {}

  Findings run() && {
    for (const std::string& glob : patterns_.included) {
      if (!find_covered(glob)) found_.unmatched_globs.push_back(glob);
    }
    for (const auto& [target, path] : found_.links) list(folder_of(target));
    for (const std::string& folder : leads_.folders) list(folder);
    for (const auto& [real, folder] : folders_) find_relatives(real, folder);
    return std::move(found_);
  }

 private:
  struct Folder {
    std::vector<Entry> entries;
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
        matched |= add({std::move(path), real_path, true, parse_rotated_name(real_path)});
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

  void find_relatives(const std::string& real, const Folder& folder) {
    for (const Entry& entry : folder.entries) {
      if (found_paths_.contains(real + entry.name)) continue;
      Sighting sighting{.real_path = real + entry.name};
      sighting.rotated = parse_rotated_name(sighting.real_path);
      if (sighting.rotated) sighting.path = covered_path_to(sighting.rotated->origin, folder);
      if (!sighting.path.empty() || leads_.inodes.contains(entry.inode)) add(std::move(sighting));
    }
  }

  [[nodiscard]] std::string covered_path_to(const std::string& real_path, const Folder& folder) const {
    for (const std::string& spelling : folder.spellings) {
      if (std::string path = spelling + name_of(real_path); patterns_.covers(path)) return path;
    }
    for (const auto* links : {&found_.links, &leads_.links}) {
      if (const auto link = links->find(real_path); link != links->end()) return link->second;
    }
    return {};
  }

  bool add(Sighting sighting) {
    const std::optional<FileStatus> status = status_of(sighting.real_path);
    if (!status) return false;
    sighting.status = *status;
    found_paths_.insert(sighting.real_path);
    found_.files.try_emplace(status->id, std::move(sighting));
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
      if (entry->d_type != DT_DIR) folder.entries.push_back({entry->d_name, entry->d_ino, entry->d_type != DT_REG});
    }
    std::ranges::sort(folder.entries, {}, &Entry::name);
    return folder;
  }

  const PathPatterns& patterns_;
  const Leads& leads_;
  std::map<std::string, Folder> folders_;  // by real path
  std::set<std::string> found_paths_;
  Findings found_;
};

}  // namespace

Findings find_files(const PathPatterns& patterns, const Leads& leads) { return Search(patterns, leads).run(); }

}  // namespace lagline::tail
