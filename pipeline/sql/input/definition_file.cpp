// A Kinesis Data Analytics application as JSON. CreateApplication, DescribeApplication, the version 2 API and
// CloudFormation wrap the same members differently, so each is looked for at any depth.
#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/log.h"
#include "pipeline/os/text_file.h"
#include "pipeline/sql/input/application.h"
#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

/// The objects, at any depth, that have a member named `key`.
void find_holders(const Value& value, std::string_view key, std::vector<Value>& found) {
  if (value.find(key) != nullptr) return found.push_back(value);
  if (value.is_array()) {
    for (const Value& item : value.items()) find_holders(item, key, found);
  } else if (value.is_object()) {
    for (const Field& field : value.fields()) find_holders(field.value, key, found);
  }
}

std::vector<Value> holders_of(const Value& value, std::string_view key) {
  std::vector<Value> found;
  find_holders(value, key, found);
  return found;
}

std::optional<std::string> text_within(const Value& value, std::string_view key) {
  const std::vector<Value> holders = holders_of(value, key);
  if (holders.empty()) return std::nullopt;
  const Value& member = *holders.front().find(key);
  if (!member.is_text() && !member.is_integer())
    fail("{} must be a plain string; resolve any template functions in it", key);
  return to_text(member);
}

std::string required_text(const Value& object, std::string_view key) {
  if (object.find(key) == nullptr) fail("{} lacks {}", printable(to_json(object), 80), key);
  return *text_within(object, key);
}

/// A mapping may be relative to the row path, or spell it out. If that is an array, each element is a record.
std::string full_path(std::string_view mapping, std::string_view row_path) {
  if (row_path == "$" || !mapping.starts_with('$')) return std::string(mapping);
  // $.item_id does not start with the step $.item.
  const bool spelt_out =
      mapping.starts_with(row_path) &&
      (mapping.size() == row_path.size() || mapping.find_first_of(".[", row_path.size()) == row_path.size());
  const std::string_view rest = mapping.substr(spelt_out ? row_path.size() : 1);
  const bool expands = row_path.ends_with(']') || rest.find("[0:]") != std::string_view::npos || !rest.starts_with('.');
  return fmt::format("{}{}{}", row_path, expands ? "" : "[0:]", rest);
}

RecordSchema schema_of(const Value& written, const Location& at) {
  RecordSchema schema;
  const std::string format = text_within(written, "RecordFormatType").value_or("JSON");
  if (format != "JSON" && format != "CSV") fail("RecordFormatType is JSON or CSV, not {}", printable(format));
  const std::string encoding = text_within(written, "RecordEncoding").value_or("UTF-8");
  if (!equal_ignoring_case(encoding, "UTF-8")) fail("RecordEncoding must be UTF-8, not {}", printable(encoding));
  if (format == "CSV") {
    schema.csv = {text_within(written, "RecordColumnDelimiter").value_or(","),
                  text_within(written, "RecordRowDelimiter").value_or("\n")};
    if (schema.csv->column_delimiter.empty() || schema.csv->row_delimiter.empty()) fail("a CSV delimiter is empty");
  }
  const std::string row_path = text_within(written, "RecordRowPath").value_or("$");
  const Value* columns = written.find("RecordColumns");
  if (columns == nullptr || !columns->is_array() || columns->items().empty()) fail("a schema lacks its RecordColumns");
  for (const Value& each : columns->items()) {
    Column column{.name = required_text(each, "Name"), .at = at};
    Tokens type(
        tokenize(required_text(each, "SqlType"), {fmt::format("{} (SqlType of {})", at.file, column.name), 1, 1}));
    column.type = parse_type(type);
    if (type.peek().kind != Token::End) type.unexpected("nothing after the type");
    if (!schema.csv) column.path = full_path(text_within(each, "Mapping").value_or(""), row_path);
    schema.columns.push_back(std::move(column));
  }
  return schema;
}

void add_input(Application& application, const Value& input, const Location& at) {
  if (input.find("InputProcessingConfiguration") != nullptr ||
      input.find("InputProcessingConfigurationDescription") != nullptr) {
    fail("a Lambda preprocessor is not supported; do its work in a <filter>, and remove InputProcessingConfiguration");
  }
  const RecordSchema schema = schema_of(*input.find("InputSchema"), at);
  application.csv = schema.csv;
  const auto count = parse_integer(text_within(input, "Count").value_or("1"));
  if (!count || *count < 1 || *count > 64) fail("InputParallelism's Count must be from 1 to 64");
  application.input_prefix = required_text(input, "NamePrefix");
  if (application.input_prefix.empty()) fail("NamePrefix is empty");
  for (int64_t number = 1; number <= *count; ++number) {
    application.script.streams.push_back(
        {{fmt::format("{}_{:03}", application.input_prefix, number), at}, schema.columns});
  }
  application.script.canonical_text += to_json(*input.find("InputSchema"));
}

void add_definition(Application& application, const Value& root, const std::string& path) {
  const std::vector<Value> inputs = holders_of(root, "InputSchema");
  if (inputs.size() > 1) fail("there are {} inputs; give each application a file of its own", inputs.size());
  for (const Value& input : inputs) add_input(application, input, {path});
  for (const Value& output : holders_of(root, "DestinationSchema")) {
    const std::string name = required_text(output, "Name");
    application.outputs.push_back({name, {path}});
    if (text_within(output, "RecordFormatType") == "CSV")
      log(LogLevel::Warn,
          "{}: the output {} asks for CSV, but its rows leave as records; the <format> of their <match> decides how "
          "they are written",
          path, printable(name));
  }
  for (const Value& table : holders_of(root, "ReferenceSchema")) {
    application.table_schemas[required_text(table, "TableName")] = schema_of(*table.find("ReferenceSchema"), {path});
  }
  std::optional<std::string> code = text_within(root, "ApplicationCode");
  if (!code) code = text_within(root, "TextContent");
  if (!code && inputs.empty())
    fail("this is not an application's definition: it has neither ApplicationCode nor Inputs");
  parse_script(code.value_or(""), {path + " (ApplicationCode)", 1, 1}, application.script);
}

}  // namespace

void Application::add_definition_file(const std::string& path) {
  const std::string text = read_text_file(path);
  source_text += text;
  Arena arena;
  JsonReader reader;
  const Result<Value> root = reader.read(text, arena);
  if (!root) fail_at(Location{path, 1, 1}.after(text.substr(0, reader.error_offset())), "{}", root.reason());
  located_at({path}, [&] { add_definition(*this, *root, path); });
}

}  // namespace lagline::sql
