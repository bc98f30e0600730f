#pragma once

#include <set>

#include "formats/record.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// Renames the fields of a journal entry: the <entry> section of systemd, and the filter systemd_entry.
class EntryFields {
 public:
  static void describe(Schema<EntryFields>& s);
  void configure(const Setup& setup);

  void apply(Record& record) const;

 private:
  struct Target {
    std::string name;
    std::vector<std::string> sources;
  };

  void add_mapping(std::string_view source, std::string_view target);
  [[nodiscard]] std::string_view restyled(std::string_view name, Arena& arena) const;

  std::optional<Parameter> field_map_;
  bool is_strict_ = false;
  bool strips_underscores_ = false;
  bool lowercases_ = false;

  std::vector<Target> targets_;
  std::set<std::string, std::less<>> sources_;
};

}  // namespace lagline
