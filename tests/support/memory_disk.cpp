#include "tests/support/memory_disk.h"

#include <algorithm>

#include "formats/error.h"

namespace lagline::test {
namespace {

bool lies_in(const std::string& path, const std::string& folder) { return path.substr(0, path.rfind('/')) == folder; }

}  // namespace

class MemoryDisk::OpenFile final : public File {
 public:
  OpenFile(MemoryDisk& disk, std::shared_ptr<Content> content) : disk_(disk), content_(std::move(content)) {}

  size_t read(uint64_t offset, std::span<char> into) override {
    return offset < size() ? content_->bytes.copy(into.data(), into.size(), offset) : 0;
  }
  void write(uint64_t offset, std::string_view bytes) override {
    disk_.change();
    disk_.bytes_written += bytes.size();
    content_->bytes.resize(std::max(size(), offset + bytes.size()));
    content_->bytes.replace(offset, bytes.size(), bytes);
  }
  void truncate(uint64_t new_size) override {
    disk_.change();
    content_->bytes.resize(new_size);
  }
  void sync() override {
    disk_.change();
    content_->synced = content_->bytes;
  }
  uint64_t size() override { return content_->bytes.size(); }
  bool try_lock() override { return true; }

 private:
  MemoryDisk& disk_;
  std::shared_ptr<Content> content_;
};

void MemoryDisk::change() {
  if (changes_until_power_cut-- <= 0) throw PowerCut{};
  if (changes_until_failure-- <= 0) fail("the disk has failed");
}

void MemoryDisk::cut_power(std::mt19937_64& random) {
  names_ = synced_names_;
  for (auto& [path, content] : names_) {
    std::string& bytes = content->bytes;
    const size_t common = std::ranges::mismatch(bytes, content->synced).in1 - bytes.begin();
    bytes.resize(common + random() % (bytes.size() - common + 1));
    if (bytes.size() < content->synced.size()) bytes += content->synced.substr(bytes.size());
    content->synced = bytes;
  }
  changes_until_failure = changes_until_power_cut = INT64_MAX;
}

std::string& MemoryDisk::bytes_of(std::string_view part) {
  for (auto& [path, content] : names_) {
    if (path.find(part) != std::string::npos) return content->bytes;
  }
  fail("no path holds {}", part);
}

std::unique_ptr<File> MemoryDisk::open_to_read(const std::string& path) {
  return names_.contains(path) ? std::make_unique<OpenFile>(*this, names_[path]) : nullptr;
}

std::unique_ptr<File> MemoryDisk::open_to_write(const std::string& path) {
  change();
  if (!names_.contains(path)) names_[path] = std::make_shared<Content>();
  return open_to_read(path);
}

void MemoryDisk::sync_folder(const std::string& path) {
  change();
  std::erase_if(synced_names_, [&](const auto& entry) { return lies_in(entry.first, path); });
  for (const auto& entry : names_) {
    if (lies_in(entry.first, path)) synced_names_.insert(entry);
  }
}

std::vector<std::string> MemoryDisk::list(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : names_) {
    if (lies_in(entry.first, folder)) names.push_back(entry.first.substr(folder.size() + 1));
  }
  return names;
}

void MemoryDisk::rename(const std::string& from, const std::string& to) {
  change();
  names_[to] = names_.at(from);
  names_.erase(from);
}

void MemoryDisk::remove(const std::string& path) {
  change();
  names_.erase(path);
}

}  // namespace lagline::test
