#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace lagline {

/// The top-level fields that a reader needs. Names match whatever their letter case.
class FieldSelection {
 public:
  static FieldSelection all();

  void add(std::string_view key);
  [[nodiscard]] bool is_all() const { return all_; }
  [[nodiscard]] size_t size() const { return keys_.size(); }

  enum class Match { None, InOtherCase, Exact };
  /// Among the keys that were added.
  [[nodiscard]] Match match(std::string_view key) const {
    return (initials_by_length_[key.size() % kLengths] & initial_bit(key)) != 0 ? match_by_name(key) : Match::None;
  }

 private:
  static constexpr size_t kLengths = 16;

  /// The same for a letter in either case.
  static uint32_t initial_bit(std::string_view key) { return uint32_t{1} << (key.empty() ? 0 : key[0] & 31); }
  [[nodiscard]] Match match_by_name(std::string_view key) const;

  bool all_ = false;
  std::array<uint32_t, kLengths> initials_by_length_{};
  std::vector<std::string> keys_;
};

}  // namespace lagline
