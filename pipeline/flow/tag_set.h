#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace lagline {

/// The tags of some records, as hashes. While it is empty, or once it has been given too many, it may hold any tag.
class TagSet {
 public:
  static size_t hash_of(std::string_view tag) { return std::hash<std::string_view>()(tag); }

  void add(size_t hash) {
    if (!is_open_ && std::ranges::find(hashes_, hash) == hashes_.end()) hashes_.push_back(hash);
    if (hashes_.size() > kMaxTags) add_unknown();
  }
  void add_unknown() {
    is_open_ = true;
    hashes_.clear();
  }

  /// An unknown tag may be any of them.
  [[nodiscard]] bool may_hold(std::optional<size_t> hash) const {
    return !hash || hashes_.empty() || std::ranges::find(hashes_, *hash) != hashes_.end();
  }

 private:
  static constexpr size_t kMaxTags = 64;

  std::vector<size_t> hashes_;
  bool is_open_ = false;
};

}  // namespace lagline
