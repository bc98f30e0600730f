#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/error.h"

namespace lagline::sql {

/// Turns the names of streams, views and pumps into ones that are unique across schemas. An object keeps its plain name
/// unless another schema has used that before; it is then called SCHEMA.NAME.
class Schemas {
 public:
  struct Written {
    std::string schema;  // empty if it is not qualified
    std::string name;
    Location at;
  };

  void create(const std::string& schema) { schemas_.insert(schema); }
  [[nodiscard]] bool exists(const std::string& schema) const { return schemas_.contains(schema); }

  // These throw Error.

  /// For SET SCHEMA.
  void use(const std::string& schema, const Location& at);
  /// For the object that a statement creates.
  std::string define(const Written& written);
  /// For an object that a statement uses. An unqualified name that the current schema lacks may be an input's,
  /// or another schema's.
  std::string find(const Written& written);
  [[nodiscard]] const std::string& schema_of(const Written& written) const;

 private:
  std::set<std::string> schemas_;
  std::string current_;
  std::map<std::pair<std::string, std::string>, std::string> names_;  // by schema and plain name
  std::set<std::string> taken_;
  std::set<std::pair<std::string, std::string>> borrowed_;  // taken for another schema's
};

}  // namespace lagline::sql
