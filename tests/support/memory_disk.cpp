#include "tests/support/memory_disk.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/error.h"

namespace lagline::test {
namespace {

// Smaller than any real one, so that small frames get torn too.
constexpr size_t kSector = 128;
constexpr std::string_view kNoSpace = "No space left on device";

bool lies_in(std::string_view path, std::string_view folder) { return path.substr(0, path.rfind('/')) == folder; }

}  // namespace

void MemoryDisk::Content::save_sector(size_t sector) {
  const size_t start = sector * kSector;
  const size_t end = std::min({start + kSector, bytes.size(), lasting.size()});
  if (start < end) bytes.copy(lasting.data() + start, end - start, start);
}

void MemoryDisk::Naming::apply_to(Names& names) const {
  names.erase(removed);
  if (content) names[added] = content;
}

class MemoryDisk::OpenFile final : public File {
 public:
  OpenFile(MemoryDisk& disk, const std::string& path) : disk_(disk), path_(path), content_(disk.names_.at(path)) {}

  size_t read(uint64_t offset, std::span<char> into) override {
    ++disk_.reads;
    return offset < size() ? content_->bytes.copy(into.data(), into.size(), offset) : 0;
  }

  void write(uint64_t offset, std::string_view bytes) override {
    const uint64_t growth = std::max(size(), offset + bytes.size()) - size();
    if (growth > 0 && disk_.capacity != UINT64_MAX && disk_.used() + growth > disk_.capacity) fail("{}", kNoSpace);
    try {
      disk_.change(growth > 0 ? Room::Needed : Room::NotNeeded);
    } catch (...) {
      store(offset, bytes.substr(0, bytes.size() * (disk_.changes % 3) / 2));
      throw;
    }
    store(offset, bytes);
  }

  void truncate(uint64_t new_size) override {
    disk_.change(Room::NotNeeded);
    content_->bytes.resize(new_size);
  }

  void sync() override {
    try {
      disk_.change(content_->dirty_sectors.empty() ? Room::NotNeeded : Room::Needed);
    } catch (const Error&) {
      content_->dirty_sectors.clear();
      throw;
    }
    content_->lasting.resize(size());
    for (const size_t sector : std::exchange(content_->dirty_sectors, {})) content_->save_sector(sector);
  }

  uint64_t size() override { return content_->bytes.size(); }
  void uncache(uint64_t end) override { content_->uncached = std::max(content_->uncached, end); }
  bool try_lock() override { return true; }
  bool is_in_place() override { return disk_.names_.contains(path_) && disk_.names_.at(path_) == content_; }

 private:
  void store(uint64_t offset, std::string_view bytes) {
    if (bytes.empty()) return;
    disk_.bytes_written += bytes.size();
    content_->bytes.resize(std::max(size(), offset + bytes.size()));
    content_->bytes.replace(offset, bytes.size(), bytes);
    for (size_t sector = offset / kSector; sector * kSector < offset + bytes.size(); ++sector) {
      content_->dirty_sectors.insert(content_->dirty_sectors.end(), sector);
    }
  }

  MemoryDisk& disk_;
  std::string path_;
  std::shared_ptr<Content> content_;
};

void MemoryDisk::change(Room room) {
  ++changes;
  if (changes_until_power_cut-- <= 0) throw PowerCut{};
  if (changes_until_failure-- > 0) return;
  if (failure == Failure::InputOutputOnce) changes_until_failure = INT64_MAX;
  if (failure != Failure::NoSpace) fail("the disk has failed");
  if (room == Room::Needed) fail("{}", kNoSpace);
}

void MemoryDisk::cut_power(std::mt19937_64& random) {
  for (const Naming& naming : std::exchange(unsynced_namings_, {})) {
    if (random() % 2 == 0) naming.apply_to(lasting_names_);
  }
  std::map<std::string, std::string> left;
  for (auto& [path, content] : lasting_names_) {
    const auto [least, most] = std::minmax({content->lasting.size(), content->bytes.size()});
    content->lasting.resize(std::array{least, most, least + random() % (most - least + 1)}[random() % 3]);
    const uint64_t lasting_quarters = random() % 5;
    for (const size_t sector : content->dirty_sectors) {
      if (random() % 4 < lasting_quarters) content->save_sector(sector);
    }
    left[path] = content->lasting;
  }
  restore(left);
  changes_until_failure = changes_until_power_cut = INT64_MAX;
}

std::string& MemoryDisk::bytes_of(std::string_view part) {
  for (auto& [path, content] : names_) {
    if (path.find(part) != std::string::npos) return content->bytes;
  }
  fail("no path holds {}", part);
}

std::map<std::string, std::string> MemoryDisk::files() const {
  std::map<std::string, std::string> all;
  for (const auto& [path, content] : names_) all[path] = content->bytes;
  return all;
}

uint64_t MemoryDisk::used() const {
  uint64_t bytes = 0;
  for (const auto& [path, content] : names_) bytes += content->bytes.size();
  return bytes;
}

void MemoryDisk::restore(const std::map<std::string, std::string>& files) {
  names_.clear();
  for (const auto& [path, bytes] : files) names_[path] = std::make_shared<Content>(Content{bytes, bytes});
  lasting_names_ = names_;
  unsynced_namings_.clear();
}

std::unique_ptr<File> MemoryDisk::open_to_read(const std::string& path) {
  if (is_out_of_descriptors) fail("cannot open {}: Too many open files", path);
  return names_.contains(path) ? std::make_unique<OpenFile>(*this, path) : nullptr;
}

uint64_t MemoryDisk::size_under(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& [path, content] : names_) bytes += path.starts_with(folder + "/") ? content->bytes.size() : 0;
  return bytes;
}

uint64_t MemoryDisk::cached() const {
  uint64_t bytes = used();
  for (const auto& [path, content] : names_) bytes -= content->uncached;
  return bytes;
}

std::unique_ptr<File> MemoryDisk::open_to_write(const std::string& path) {
  if (std::unique_ptr<File> file = open_to_read(path)) return file;
  change(Room::Needed);
  apply({"", path, std::make_shared<Content>()});
  return open_to_read(path);
}

void MemoryDisk::sync_folder(const std::string& path) {
  change(Room::NotNeeded);
  std::erase_if(unsynced_namings_, [&](const Naming& naming) {
    if (!lies_in(naming.content ? naming.added : naming.removed, path)) return false;
    naming.apply_to(lasting_names_);
    return true;
  });
}

std::vector<std::string> MemoryDisk::list(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : names_) {
    if (lies_in(entry.first, folder)) names.push_back(entry.first.substr(folder.size() + 1));
  }
  return names;
}

void MemoryDisk::rename(const std::string& from, const std::string& to) {
  change(Room::NotNeeded);
  apply({from, to, names_.at(from)});
}

void MemoryDisk::remove(const std::string& path) {
  change(Room::NotNeeded);
  apply({path});
}

void MemoryDisk::apply(Naming naming) {
  naming.apply_to(names_);
  unsynced_namings_.push_back(std::move(naming));
}

}  // namespace lagline::test
