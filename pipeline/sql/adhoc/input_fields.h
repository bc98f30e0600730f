#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include <string>
#include <vector>

#include "formats/field_selection.h"
#include "pipeline/sql/adhoc/term.h"
#include "pipeline/sql/syntax/ast.h"

namespace lagline::sql {

/// A field that a query names. A dot in its path is either part of a key, or a step into an object.
struct NamedField {
  std::string path;
  bool is_quoted = false;  // then its letter case counts
  Location at;
  bool is_seen = false;
};

/// The fields that a query reads, which are the columns of its input rows.
class InputFields {
 public:
  Term add(const ast::Expression& name);

  /// Valid until the next call, and for as long as the record and `arena` are.
  std::span<const Value> read(const Value& record, Arena& arena);

  [[nodiscard]] FieldSelection selection() const;
  /// Whether each has been in some record.
  [[nodiscard]] bool are_all_seen() const { return seen_ == fields_.size(); }
  [[nodiscard]] const std::vector<NamedField>& all() const { return fields_; }

 private:
  std::vector<NamedField> fields_;
  std::vector<Value> values_;
  size_t seen_ = 0;
};

/// The paths of the fields that some records have, up to a limit, for correcting a misspelt one.
class KnownFields {
 public:
  void add(const Value& record) { add_within(record, 0); }
  /// As suggestion().
  [[nodiscard]] std::string suggest(std::string_view path) const;

 private:
  void add_within(const Value& object, size_t parent);

  boost::unordered_flat_set<size_t> hashes_;
  std::vector<std::string> paths_;
  std::vector<std::string_view> keys_;  // that lead to the object in hand
};

}  // namespace lagline::sql
