#include "pipeline/sql/input/discovery.h"

#include <algorithm>
#include <bit>

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/log.h"

namespace lagline::sql {
namespace {

constexpr int kDeepestFlattened = 2;
constexpr size_t kMaxColumns = 1000;
constexpr size_t kLongestKeptName = 100;

// The service's reserved words, which it never took as a discovered column's name.
constexpr std::string_view kReserved =
    " ABS ALL ALLOCATE ALLOW ALTER ANALYZE AND ANY APPROXIMATE_ARRIVAL_TIME ARE ARRAY AS ASENSITIVE ASYMMETRIC AT "
    "ATOMIC AUTHORIZATION AVG BEGIN BETWEEN BIGINT BINARY BIT BLOB BOOLEAN BOTH BY CALL CALLED CARDINALITY CASCADED "
    "CASE CAST CEIL CEILING CHAR CHARACTER CHARACTER_LENGTH CHAR_LENGTH CHECK CHECKPOINT CLOB CLOSE CLUSTERED "
    "COALESCE COLLATE COLLECT COLUMN COMMIT CONDITION CONNECT CONSTRAINT CONVERT CORR CORRESPONDING COUNT COVAR_POP "
    "COVAR_SAMP CREATE CROSS CUBE CUME_DIST CURRENT CURRENT_CATALOG CURRENT_DATE CURRENT_DEFAULT_TRANSFORM_GROUP "
    "CURRENT_PATH CURRENT_ROLE CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP CURRENT_TRANSFORM_GROUP_FOR_TYPE "
    "CURRENT_USER CURSOR CYCLE DATE DAY DEALLOCATE DEC DECIMAL DECLARE DEFAULT DELETE DENSE_RANK DEREF DESCRIBE "
    "DETERMINISTIC DISALLOW DISCONNECT DISTINCT DOUBLE DROP DYNAMIC EACH ELEMENT ELSE END ESCAPE EVERY EXCEPT EXEC "
    "EXECUTE EXISTS EXP EXPLAIN EXP_AVG EXTERNAL EXTRACT FALSE FETCH FILTER FIRST_VALUE FLOAT FLOOR FOR FOREIGN "
    "FREE FROM FULL FUNCTION FUSION GET GLOBAL GRANT GROUP GROUPING HAVING HOLD HOUR IDENTITY IGNORE IMPORT IN "
    "INDICATOR INITCAP INNER INOUT INSENSITIVE INSERT INT INTEGER INTERSECT INTERSECTION INTERVAL INTO IS JOIN "
    "LANGUAGE LARGE LAST_VALUE LATERAL LEADING LEFT LIKE LIMIT LN LOCAL LOCALTIME LOCALTIMESTAMP LOWER MATCH MAX "
    "MEMBER MERGE METHOD MIN MINUTE MOD MODIFIES MODULE MONTH MULTISET NATIONAL NATURAL NCHAR NCLOB NEW NO NODE "
    "NONE NORMALIZE NOT NTH_VALUE NULL NULLIF NUMERIC OCTET_LENGTH OF OLD ON ONLY OPEN OR ORDER OUT OUTER OVER "
    "OVERLAPS OVERLAY PARAMETER PARTITION PARTITION_ID PARTITION_KEY PERCENTILE_CONT PERCENTILE_DISC PERCENT_RANK "
    "POSITION POWER PRECISION PREPARE PRIMARY PROCEDURE RANGE RANK READS REAL RECURSIVE REF REFERENCES REFERENCING "
    "REGR_AVGX REGR_AVGY REGR_COUNT REGR_INTERCEPT REGR_R2 REGR_SLOPE REGR_SXX REGR_SXY RELEASE RESPECT RESULT "
    "RETURN RETURNS REVOKE RIGHT ROLLBACK ROLLUP ROW ROWS ROWTIME ROW_NUMBER SAVEPOINT SCOPE SCROLL SEARCH SECOND "
    "SELECT SENSITIVE SEQUENCE_NUMBER SESSION_USER SET SHARD_ID SIMILAR SMALLINT SOME SORT SPECIFIC SQL "
    "SQLEXCEPTION SQLSTATE SQLWARNING SQRT START STATIC STDDEV STDDEV_POP STDDEV_SAMP STOP STREAM SUBMULTISET "
    "SUBSTRING SUM SYMMETRIC SYSTEM SYSTEM_USER TABLE TABLESAMPLE THEN TIME TIMESTAMP TIMEZONE_HOUR TIMEZONE_MINUTE "
    "TINYINT TO TRAILING TRANSLATE TRANSLATION TREAT TRIGGER TRIM TRUE TRUNCATE UESCAPE UNION UNIQUE UNKNOWN UNNEST "
    "UPDATE UPPER USER USING VALUE VALUES VARBINARY VARCHAR VARYING VAR_POP VAR_SAMP WHEN WHENEVER WHERE "
    "WIDTH_BUCKET WINDOW WITH WITHIN WITHOUT YEAR ";

std::string column_name(std::string_view key, size_t position) {
  std::string name(key);
  std::erase_if(name, [](char c) { return !is_word_char(c); });
  if (name.empty()) return fmt::format("COL_{}", position);
  const bool reserved = kReserved.find(' ' + ascii_upper(name) + ' ') != std::string_view::npos;
  if (name == key && !reserved && !is_digit(name[0]) && name.size() <= kLongestKeptName) return name;
  return "COL_" + name.substr(0, kLongestKeptName);
}

std::string step_to(std::string_view key) {
  if (!key.empty() && std::ranges::all_of(key, is_word_char)) return fmt::format(".{}", key);
  return key.find('\'') == std::string_view::npos ? fmt::format("['{}']", key) : fmt::format("[\"{}\"]", key);
}

Type integer_type(int64_t number) {
  return number > INT32_MAX / 2 || number < INT32_MIN / 2 ? Type::BigInt : Type::Integer;
}

Type type_spelt_by(std::string_view text) {
  text = trim(text);
  if (equal_ignoring_case(text, "true") || equal_ignoring_case(text, "false")) return Type::Boolean;
  const bool is_code = text.size() > 1 && (text[0] == '+' || (text[0] == '0' && is_digit(text[1])));
  if (text.empty() || is_code || !is_digit(text.back())) return text.empty() ? Type::Null : Type::Varchar;
  if (const auto whole = parse_integer(text)) return integer_type(*whole);
  return parse_real(text) && text.find_first_of(".eE") != std::string_view::npos ? Type::Double : Type::Varchar;
}

}  // namespace

void Discovery::add(const Value& record) { add_fields(record, "$", "", 0); }

void Discovery::add_fields(const Value& object, const std::string& path, std::string_view parent, int depth) {
  for (const auto& [key, value] : object.fields()) {
    const std::string own_path = path + step_to(key);
    if (value.is_object() && depth < kDeepestFlattened) {
      add_fields(value, own_path, key, depth + 1);
      continue;
    }
    if (seen_.size() == kMaxColumns && !by_path_.contains(own_path))
      fail("the records have more than {} fields", kMaxColumns);
    const auto [entry, is_new] = by_path_.try_emplace(own_path, seen_.size());
    if (is_new) seen_.push_back({std::string(key), std::string(parent), own_path});
    SeenField& seen = seen_[entry->second];
    const Type type = type_of(value);
    seen.type = common_type(seen.type, type).value_or(Type::Varchar);
    if (all_text_ && value.is_text()) note_cell(seen, type, trim(value.as_text()));
    seen.longest = std::max(seen.longest, value.is_text() ? value.as_text().size() : to_json(value).size());
  }
}

/// A stray word or a decimal comma turns a whole column into text, which is worth a warning. A code like 007 is not.
void Discovery::note_cell(SeenField& seen, const Type& type, std::string_view text) {
  if (type.kind == Type::Null) return;
  const bool has_number_with_comma =
      text.find(',') != std::string_view::npos && text.find_first_not_of("0123456789,.-") == std::string_view::npos;
  seen.lead_of_typed_values += !type.is_string() || has_number_with_comma ? 1 : -1;
  if (type.is_string() && seen.first_text.empty() && !parse_real(text)) seen.first_text = text;
}

Type Discovery::type_of(const Value& value) const {
  switch (approximated(value).kind()) {
    case Value::Kind::Null: return Type::Null;
    case Value::Kind::Bool: return Type::Boolean;
    case Value::Kind::Integer: return integer_type(value.as_integer());
    case Value::Kind::Real: return Type::Double;
    case Value::Kind::Text: {
      const std::string_view text = trim(value.as_text());
      const bool dated = text.size() >= 10 && text[4] == '-' && parse_iso8601(text, TimeZone::utc());
      return dated       ? (text.size() == 10 ? Type::Date : Type::Timestamp)
             : all_text_ ? type_spelt_by(text)
                         : Type::Varchar;
    }
    default: return Type::Varchar;
  }
}

std::vector<Column> Discovery::columns(bool roomy) const {
  std::vector<Column> columns;
  for (const SeenField& seen : seen_) {
    const auto lies_within = [&](const SeenField& other) {
      return other.path.starts_with(seen.path + '.') || other.path.starts_with(seen.path + '[');
    };
    // A field that is null in one record and an object in another is covered by that object's fields.
    if (seen.type.kind == Type::Null && std::ranges::any_of(seen_, lies_within)) continue;

    const auto shares_key = [&](const SeenField& other) {
      return &other != &seen && equal_ignoring_case(other.key, seen.key);
    };
    const bool by_parent = !seen.parent.empty() && std::ranges::any_of(seen_, shares_key);
    const std::string stem = column_name(by_parent ? seen.parent + '_' + seen.key : seen.key, columns.size());
    std::string name = stem;
    for (int number = 2; std::ranges::find(columns, name, &Column::name) != columns.end(); ++number)
      name = fmt::format("{}_{}", stem, number);

    if (seen.lead_of_typed_values > 0 && !seen.first_text.empty()) {
      log(LogLevel::Warn, "the column \"{}\" is taken for text, since \"{}\" is not written like 1234.5 or 2024-03-05",
          printable(seen.key), printable(seen.first_text, 80));
    }
    Type type = roomy && seen.type.is_integer() ? Type::BigInt : seen.type;
    if (type.kind == Type::Null || type.is_string()) {
      const size_t room = roomy ? SIZE_MAX : std::bit_ceil(std::max<size_t>(2 * seen.longest, 16));
      type = Type::varchar(static_cast<int>(std::min<size_t>(room, kLongestString)));
    }
    columns.push_back({.name = name, .type = type, .path = seen.path == "$." + name ? "" : seen.path});
  }
  if (columns.empty()) fail("there is no record with a field to discover columns from");
  return columns;
}

std::string declaration_of(std::string_view stream, std::span<const Column> columns) {
  std::string out = fmt::format("CREATE STREAM \"{}\" (\n", stream);
  for (const Column& column : columns) {
    out += fmt::format("  \"{}\" {}", column.name, column.type.to_string());
    if (!column.path.empty()) {
      out += " PATH '";
      for (const char c : column.path) out.append(c == '\'' ? 2 : 1, c);
      out += '\'';
    }
    out += &column == &columns.back() ? "\n);\n" : ",\n";
  }
  return out;
}

}  // namespace lagline::sql
