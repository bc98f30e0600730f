#include "pipeline/sql/program.h"

#include <algorithm>

#include "formats/csv.h"
#include "formats/json_documents.h"
#include "formats/text.h"
#include "pipeline/sql/values/casts.h"
#include "pipeline/stream/shard_map.h"

namespace lagline::sql {
namespace {

constexpr std::string_view kCsvField = "message";

std::string hex_of(std::string_view bytes) {
  constexpr size_t kLongest = 49152 / 2;
  std::string hex;
  for (const char byte : bytes.substr(0, kLongest)) hex += fmt::format("{:02X}", static_cast<unsigned char>(byte));
  return hex;
}

std::string whole_text_of(const InputRecord& record) {
  Arena arena;
  ByteReader in(record.packed);
  const Value whole = record.packed.empty() ? record.data : unpack(in, arena);
  return whole.is_text() ? std::string(whole.as_text()) : to_json(whole);
}

}  // namespace

Program::Program(const Application& application, Instant today, uint64_t state_limit) : application_(application) {
  plan_.runtime.on_error = [](const RowError& error, std::string_view, const Row&) {
    fail("a table's row fails: {}", error.message);
  };
  plan_.runtime.context.started = epoch_millis(today);
  Planner(application, plan_, today).plan_all();
  planned_operators_ = plan_.operators.size();
  plan_.runtime.state_limit = state_limit;
  plan_.runtime.on_error = [this](const RowError& error, std::string_view pump, const Row& row) {
    report({error, pump, to_json(Value::array(row.values))}, row.time);
  };

  for (const PlannedStream& stream : plan_.streams) {
    if (stream.is_input) add_input(stream);
  }
  if (inputs_.empty()) fail("the SQL has no statement that reads an input");
  for (size_t i = 0; i < kSystemColumnNames.size(); ++i)
    system_column_used_[i] = application.script.words.contains(kSystemColumnNames[i]);
}

void Program::add_input(const PlannedStream& stream) {
  Input input{stream, Mapper(stream.columns)};
  for (const Column& column : stream.columns) input.field_names.push_back(field_name_of(column));
  // Only the inputs that a pump reads share the shards, so that no shard goes unread.
  const std::optional<InputNumber> own = input_number_of(stream.name);
  for (const PlannedStream& each : plan_.streams) {
    const std::optional<InputNumber> other = input_number_of(each.name);
    if (!own || !other || !each.is_input || other->prefix != own->prefix || &each == &stream) continue;
    ++input.count;
    if (other->number < own->number) ++input.share;
  }
  inputs_.push_back(std::move(input));
}

std::vector<ast::Name> Program::usual_outputs() const {
  std::vector<ast::Name> names = application_.outputs;
  for (const PlannedStream& stream : plan_.streams) {
    if (application_.outputs.empty() && !stream.is_read) names.push_back({stream.name});
  }
  return names;
}

FieldSelection Program::fields() const {
  FieldSelection selection;
  if (application_.csv) selection.add(kCsvField);
  for (const Input& input : inputs_) input.mapper.select_fields(selection);
  return selection;
}

void Program::subscribe(const ast::Name& name, const NewRecord& new_record) {
  if (name.text == kErrorStream) {
    new_error_record_ = new_record;
    return;
  }
  auto stream = std::ranges::find(plan_.streams, name.text, &PlannedStream::name);
  if (stream == plan_.streams.end())
    stream = std::ranges::find(plan_.streams, ascii_upper(name.text), &PlannedStream::name);
  if (stream == plan_.streams.end()) {
    std::vector<std::string_view> names{kErrorStream};
    for (const PlannedStream& each : plan_.streams) names.emplace_back(each.name);
    const std::string problem =
        fmt::format("no pump writes to a stream {}{}", printable(name.text), suggestion(name.text, names));
    throw name.at.file.empty() ? Error(problem) : Error(name.at, problem);
  }
  OperatorPtr& tap = plan_.operators.emplace_back(make_tap([&columns = stream->columns, new_record](const Row& row) {
    Record& record = new_record(row.time);
    for (size_t i = 0; i < columns.size(); ++i) {
      record.append(record.arena().copy(columns[i].name), to_output(row.values[i], columns[i].type, record.arena()));
    }
  }));
  tap->read_from(*stream->rows);
}

void Program::advance(int64_t now) {
  Context& context = plan_.runtime.context;
  if (!std::exchange(started_, true)) context.started = now;
  context.now = now;
  context.arena.clear();
  for (const Input& input : inputs_) input.stream.rows->advance(now, 0);
}

void Program::finish() {
  for (const Input& input : inputs_) input.stream.rows->advance(kEndOfTime, 0);
}

void Program::push(const InputRecord& record) {
  for (const Input& input : inputs_) {
    if (input.count > 1 && record.shard % input.count != input.share) continue;
    plan_.runtime.context.arena.clear();
    const Value* line = application_.csv ? record.data.find(kCsvField) : nullptr;
    if (record.data.is_text() || (line != nullptr && line->is_text())) {
      push_text(input, (line != nullptr ? *line : record.data).as_text(), record);
    } else if (application_.csv) {
      reject({kCoercionError, "the input is CSV, but the record has no text in the field message"},
             whole_text_of(record));
    } else {
      push_object(input, record.data, record);
    }
  }
}

void Program::push_text(const Input& input, std::string_view text, const InputRecord& record) {
  Arena& arena = plan_.runtime.context.arena;
  if (const std::optional<CsvFormat>& csv = application_.csv) {
    std::vector<Value> fields;
    for (CsvReader rows(without_bom(text), csv->column_delimiter, csv->row_delimiter); rows.next(fields, arena);) {
      push_object(input, record_of_row(fields, input.field_names, arena), record);
    }
    return;
  }
  for (JsonDocuments documents(text); const auto document = documents.next(arena);) {
    if (document->value) {
      push_object(input, *document->value, record);
    } else {
      reject({kCoercionError, std::string(document->value.reason())}, std::string(document->text));
    }
  }
}

void Program::push_object(const Input& input, const Value& object, const InputRecord& record) {
  Context& context = plan_.runtime.context;
  for (size_t row = 0, count = input.mapper.row_count(object); row < count; ++row) {
    values_.clear();
    try {
      input.mapper.append_row(object, row, values_, context.arena);
    } catch (const RowError& error) {
      reject(error, whole_text_of(record));
      continue;
    }
    append_system_columns(record);
    has_taken_a_row_ = true;
    input.stream.rows->push({context.now, values_}, 0);
  }
}

void Program::append_system_columns(const InputRecord& record) {
  Arena& arena = plan_.runtime.context.arena;
  values_.push_back(Value::integer(record.arrival));
  values_.push_back(system_column_used_[kShardId] ? Value::text(arena.copy(shard_id(record.shard))) : Value());
  values_.push_back(record.partition_key.empty() ? Value() : Value::text(record.partition_key));
  values_.push_back(system_column_used_[kSequenceNumber] ? Value::text(arena.copy(sequence_number(record.index)))
                                                         : Value());
}

void Program::report(const FailedRow& row, int64_t time) {
  on_failure(row);
  if (!new_error_record_) return;
  const int64_t now = plan_.runtime.context.now;
  Record& record = new_error_record_(now);
  record.set("ERROR_TIME", to_output(Value::integer(now), Type::Timestamp, record.arena()));
  record.set_text("ERROR_LEVEL", "WARNING");
  record.set_text("ERROR_NAME", row.error.name);
  record.set_text("MESSAGE", utf8_prefix(row.error.message, 4096));
  record.set("DATA_ROWTIME", to_output(Value::integer(time), Type::Timestamp, record.arena()));
  record.set_text("DATA_ROW", hex_of(row.data));
  record.set_text("PUMP_NAME", row.pump.empty() ? "null" : row.pump);
}

std::optional<int64_t> Program::next_deadline() const {
  std::optional<int64_t> next;
  for (const OperatorPtr& each : plan_.operators) {
    // One that has passed is waiting for rows, not for the clock.
    const std::optional<int64_t> deadline = each->deadline();
    if (deadline && *deadline > plan_.runtime.context.now) next = std::min(next.value_or(kEndOfTime), *deadline);
  }
  return next;
}

std::optional<int64_t> Program::oldest_open() const {
  std::optional<int64_t> oldest;
  std::map<const Operator*, int64_t> delay_behind;  // how much later than its input rows an operator's own can be
  for (const OperatorPtr& each : plan_.operators) {
    int64_t delay = 0;
    for (const Operator* input : each->inputs()) delay = std::max(delay, delay_behind[input]);
    if (const auto held = each->oldest_held()) oldest = std::min(oldest.value_or(kEndOfTime), *held - delay);
    if (delay + each->reach() > 0) delay_behind[each.get()] = delay + each->reach();
  }
  return oldest;
}

std::string Program::fingerprint() const {
  std::string text = application_.script.canonical_text;
  for (const auto& [name, table] : application_.tables) {
    for (const Column& column : table.columns)
      text += fmt::format("\n{} {} {}", name, column.name, column.type.to_string());
  }
  return text;
}

void Program::save(ByteWriter& out) const {
  out.varint(started_ ? 1 : 0);
  out.signed_varint(plan_.runtime.context.started);
  for (size_t i = 0; i < planned_operators_; ++i) plan_.operators[i]->save(out);
}

void Program::restore(ByteReader& in) {
  started_ = in.varint() != 0;
  plan_.runtime.context.started = restore_time(in);
  for (size_t i = 0; i < planned_operators_; ++i) plan_.operators[i]->restore(in);
}

}  // namespace lagline::sql
