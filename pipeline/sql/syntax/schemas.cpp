#include "pipeline/sql/syntax/schemas.h"

#include "pipeline/sql/values/types.h"

namespace lagline::sql {

const std::string& Schemas::schema_of(const Written& written) const {
  if (written.schema.empty()) return current_;
  if (exists(written.schema)) return written.schema;
  fail_at(written.at, "there is no schema {}{}", spell(written.schema),
          schemas_.empty() ? "; make it with CREATE SCHEMA"
                           : suggest_name(written.schema, {schemas_.begin(), schemas_.end()}));
}

void Schemas::use(const std::string& schema, const Location& at) { current_ = schema_of({schema, "", at}); }

std::string Schemas::define(const Written& written) {
  const std::pair key(schema_of(written), written.name);
  if (const auto known = names_.find(key); known != names_.end()) return known->second;
  if (borrowed_.contains(key)) {
    fail_at(written.at, "{} was used above for that of another schema; create this one first", spell(written.name));
  }
  return names_[key] = taken_.insert(written.name).second ? written.name : key.first + '.' + written.name;
}

std::string Schemas::find(const Written& written) {
  const std::pair key(schema_of(written), written.name);
  if (const auto known = names_.find(key); known != names_.end()) return known->second;
  if (!taken_.contains(written.name)) return written.name;
  if (!written.schema.empty()) fail_at(written.at, "the schema {} has no {}", spell(key.first), spell(written.name));
  borrowed_.insert(key);
  return written.name;
}

}  // namespace lagline::sql
