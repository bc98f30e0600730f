#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/bytes.h"
#include "formats/field_path.h"

namespace lagline {

/// Sorts records into a bounded number of groups by the values of some fields. A group's key is its values, packed one
/// after another.
class Grouping {
 public:
  static constexpr std::string_view kOverflowValue = "(other)";

  template <class Group>
  using Groups = std::map<std::string, Group, std::less<>>;

  Grouping(std::vector<FieldPath> fields, size_t most_groups);

  /// The entry of the record's group, which is made from `arguments` if it is new. If there is no room for it, the
  /// result is the one group of all such records, and `on_overflow` is called.
  template <class Group, class OnOverflow, class... Arguments>
  auto& find(const Value& record, Groups<Group>& groups, OnOverflow on_overflow, const Arguments&... arguments) {
    const std::string_view key = key_of(record);
    if (const auto known = groups.find(key); known != groups.end()) return *known;
    if (groups.size() - groups.count(overflow_key_) < most_groups_) {
      return *groups.try_emplace(std::string(key), arguments...).first;
    }
    on_overflow();
    return *groups.try_emplace(overflow_key_, arguments...).first;
  }

  /// An object with each field's value, or with none for an empty key. Its text views `key` and this grouping.
  [[nodiscard]] Value values_of(std::string_view key, Arena& arena) const;
  /// What groups are sorted by.
  [[nodiscard]] std::string json_of(std::string_view key) const;

 private:
  std::string_view key_of(const Value& record);

  std::vector<FieldPath> fields_;
  size_t most_groups_;
  std::string overflow_key_;
  ByteWriter key_;
};

}  // namespace lagline
