#include "pipeline/sql/program.h"

#include <algorithm>

#include "formats/block_reader.h"
#include "formats/csv.h"
#include "formats/text.h"
#include "pipeline/sql/values/casts.h"
#include "pipeline/storage/frame.h"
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
  const Value* stored = record.block != nullptr ? record.block->find(record.index) : nullptr;
  const Value whole = stored != nullptr ? *stored : record.data;
  return whole.is_text() ? std::string(whole.as_text()) : to_json(whole);
}

/// The time of the first row that an operator would need to be rebuilt, or kEndOfTime.
int64_t first_row_needed(const Operator& each, int64_t now) {
  const int64_t oldest = each.oldest_held().value_or(kEndOfTime);
  if (const auto* window = dynamic_cast<const WindowOperator*>(&each))
    return is_time(window->open_since()) ? std::min(oldest, window->open_since()) : oldest;
  // Whether a join's oldest row has found a partner depends on the rows before it.
  return each.reach() > 0 ? std::min(oldest, now - each.reach()) - each.reach() : oldest;
}

}  // namespace

SavedProgram::SavedProgram(std::string_view state, std::span<const std::string_view> progress) {
  ByteReader in(state);
  if (const int64_t time = restore_bound(in); is_time(time)) started = time;
  while (!in.at_end()) pumps.push_back(SavedPump::read(in));
  for (const std::string_view bytes : progress) {
    ByteReader later(bytes);
    if (later.varint() != pumps.size()) ByteReader::malformed();
    for (SavedPump& pump : pumps) pump.read_progress(later);
  }
}

Program::Program(const Application& application, Instant today, uint64_t state_limit) : application_(application) {
  plan_.runtime.on_error = [](const RowError& error, std::string_view, const Row&) {
    fail("a table's row fails: {}", error.message);
  };
  plan_.runtime.context.started = epoch_millis(today);
  Planner(application, plan_, today).plan_all();
  planned_operators_ = plan_.operators.size();
  plan_.runtime.state_limit = state_limit;
  plan_.runtime.rewind_readers_of = [this](const Operator& source, int64_t millis) {
    rewind_readers_of({&source}, millis);
  };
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
  input.values.resize(stream.columns.size() + kSystemColumnNames.size());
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
  emit_waiting_rows();
  context.arena.clear();
  for (const Input& input : inputs_) input.stream.rows->advance(now, 0);
}

/// Downstream first, so that no pump's new rows overtake its waiting ones.
void Program::emit_waiting_rows() {
  if (!std::exchange(has_waiting_rows_, false)) return;
  const std::vector<Pump*>& pumps = plan_.pumps_upstream_first;
  std::for_each(pumps.rbegin(), pumps.rend(), [](Pump* pump) { pump->sink->emit_waiting(); });
}

void Program::rewind(int64_t from, int64_t to) {
  plan_.runtime.context.now = to;
  emit_waiting_rows();
  std::set<const Operator*> sources;
  for (const Input& input : inputs_) sources.insert(input.stream.rows);
  rewind_readers_of(std::move(sources), from - to);
}

void Program::rewind_readers_of(std::set<const Operator*> rewound, int64_t millis) {
  for (const OperatorPtr& each : plan_.operators) {
    const auto has_rewound = [&](const Operator* input) { return rewound.contains(input); };
    if (std::ranges::any_of(each->inputs(), has_rewound) && each->rewind(millis)) rewound.insert(each.get());
  }
}

void Program::finish() {
  emit_waiting_rows();
  for (const Input& input : inputs_) input.stream.rows->advance(kEndOfTime, 0);
}

void Program::push(const InputRecord& record) {
  plan_.runtime.record_order = record.order;
  for (Input& input : inputs_) {
    if (input.count > 1 && record.shard % input.count != input.share) continue;
    if (Arena& arena = plan_.runtime.context.arena; arena.bytes_held() > 0) arena.clear();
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
  plan_.runtime.record_order.reset();
}

void Program::push_text(Input& input, std::string_view text, const InputRecord& record) {
  Arena& arena = plan_.runtime.context.arena;
  if (const std::optional<CsvFormat>& csv = application_.csv) {
    std::vector<Value> fields;
    for (CsvReader rows(without_bom(text), csv->column_delimiter, csv->row_delimiter); rows.next(fields, arena);) {
      push_object(input, record_of_row(fields, input.field_names, arena), record);
    }
    return;
  }
  for (documents_.start_over(text); const auto document = documents_.next(arena);) {
    on_json_repairs(document->repairs);
    if (document->value) {
      push_object(input, *document->value, record);
    } else {
      reject({kCoercionError, std::string(document->value.reason())}, std::string(document->text));
    }
  }
}

inline void Program::push_object(Input& input, const Value& object, const InputRecord& record) {
  Context& context = plan_.runtime.context;
  for (size_t row = 0, count = input.mapper.row_count(object); row < count; ++row) {
    try {
      input.mapper.read_row(object, row, input.values, context.arena);
    } catch (const RowError& error) {
      reject(error, whole_text_of(record));
      continue;
    }
    set_system_columns(std::span(input.values).last(kSystemColumnNames.size()), record);
    has_taken_a_row_ = true;
    input.stream.rows->push({context.now, input.values}, 0);
  }
}

inline void Program::set_system_columns(std::span<Value> values, const InputRecord& record) {
  Arena& arena = plan_.runtime.context.arena;
  values[kArrivalTime] = Value::integer(record.arrival);
  values[kPartitionKey] = record.partition_key.empty() ? Value() : Value::text(record.partition_key);
  if (system_column_used_[kShardId]) values[kShardId] = Value::text(arena.copy(shard_id(record.shard)));
  if (system_column_used_[kSequenceNumber]) {
    values[kSequenceNumber] = Value::text(arena.copy(sequence_number(record.index)));
  }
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

std::optional<int64_t> Program::shortest_window() const {
  std::optional<int64_t> shortest;
  for (const OperatorPtr& each : plan_.operators) {
    // A period of a millisecond just gathers the rows of one ROWTIME.
    if (each->window_length() > 1) shortest = std::min(shortest.value_or(kEndOfTime), each->window_length());
  }
  return shortest;
}

std::optional<std::string> Program::why_never_empty() const {
  std::set<const Operator*> off_the_clock;  // their rows' times are not those of reading
  std::set<std::pair<int64_t, int64_t>> window_ends;
  for (const OperatorPtr& each : plan_.operators) {
    const bool reads_off_the_clock =
        std::ranges::any_of(each->inputs(), [&](const Operator* input) { return off_the_clock.contains(input); });
    const std::optional<int64_t> end = each->end_of_window(plan_.runtime.context.started);
    if (!end && !each->is_row_by_row()) return "it remembers records other than in tumbling windows of ROWTIME";
    if (end && reads_off_the_clock) return "one of its windows reads another window, or a changed ROWTIME";
    if (end) window_ends.emplace(*end, is_time(*end) ? each->end_of_window(*end).value_or(*end) : *end);
    if (end || reads_off_the_clock || each->sets_rowtime()) off_the_clock.insert(each.get());
  }
  if (window_ends.size() > 1) return "its windows do not all end at the same times";
  return std::nullopt;
}

std::map<const Operator*, int64_t> Program::input_delays() const {
  std::map<const Operator*, int64_t> delays;
  for (const OperatorPtr& each : plan_.operators) {
    int64_t& delay = delays[each.get()];
    for (const Operator* input : each->inputs()) delay = std::max(delay, delays[input] + input->reach());
    delay = std::min(delay, kFarthestTime);
  }
  return delays;
}

std::optional<int64_t> Program::oldest_open() const {
  std::optional<int64_t> oldest;
  for (const auto& [each, delay] : input_delays()) {
    if (const auto held = each->oldest_held()) oldest = std::min(oldest.value_or(kEndOfTime), *held - delay);
  }
  return oldest;
}

Program::History Program::history() const {
  History history;
  for (const auto& [each, delay] : input_delays()) {
    const int64_t first = first_row_needed(*each, plan_.runtime.context.now);
    if (first == kEndOfTime) continue;
    history.since = std::min(history.since, first - delay);
    const auto* window = dynamic_cast<const WindowOperator*>(each);
    if (window == nullptr || !is_time(window->open_since())) continue;
    history.window_starts.push_back(window->open_since());
    if (delay > 0) history.window_starts.push_back(window->open_since() - delay);
  }
  return history;
}

void Program::start_recording() {
  for (const Pump& pump : plan_.pumps) {
    const bool is_read = std::ranges::find(plan_.streams, pump.target, &PlannedStream::name)->is_read;
    if (is_read && pump.has_windows()) pump.sink->start_recording();
  }
}

void Program::forget_recorded_rows() {
  if (std::ranges::none_of(plan_.pumps, [](const Pump& pump) { return pump.sink->is_recording(); })) return;
  std::map<const Operator*, int64_t> needed_since;  // of each operator's own rows
  for (auto each = plan_.operators.rbegin(); each != plan_.operators.rend(); ++each) {
    const int64_t downstream = needed_since.try_emplace(each->get(), kEndOfTime).first->second;
    if (auto* sink = dynamic_cast<PumpSink*>(each->get()); sink != nullptr && sink->is_recording()) {
      sink->forget_before(downstream);
      continue;
    }
    const int64_t own = first_row_needed(**each, plan_.runtime.context.now);
    const int64_t since = std::min(own, set_back(downstream, (*each)->reach()));
    for (const Operator* input : (*each)->inputs()) {
      int64_t& needed = needed_since.try_emplace(input, since).first->second;
      needed = std::min(needed, since);
    }
  }
}

void Program::save(ByteWriter& out) {
  out.signed_varint(started_ ? plan_.runtime.context.started : kEndOfTime);
  const std::map<const Operator*, int64_t> delays = input_delays();
  for (const Pump& pump : plan_.pumps) {
    int64_t since = kEndOfTime;
    for (const Operator* each : pump.operators()) {
      const int64_t first = first_row_needed(*each, plan_.runtime.context.now);
      if (first != kEndOfTime) since = std::min(since, std::max(first - delays.at(each), -kFarthestTime));
    }
    pump.save(out, since);
  }
}

void Program::save_progress(ByteWriter& out) {
  out.varint(plan_.pumps.size());
  for (const Pump& pump : plan_.pumps) pump.save_progress(out);
}

void Program::restore(const SavedProgram& saved) {
  if (saved.started) set_start(*saved.started);
  const std::vector<const SavedPump*> predecessors = find_predecessors(plan_.pumps, saved.pumps);
  for (size_t i = 0; i < predecessors.size(); ++i) {
    if (predecessors[i] == nullptr) continue;
    plan_.pumps[i].restore_finished_rows(*predecessors[i]);
    if (plan_.pumps[i].is_unchanged_from(*predecessors[i])) plan_.pumps[i].restore(*predecessors[i]);
  }
  has_waiting_rows_ = true;
}

bool Program::restore_version_1(ByteReader in) {
  std::string fingerprint = application_.script.canonical_text;
  for (const auto& [name, table] : application_.tables) {
    for (const Column& column : table.columns)
      fingerprint += fmt::format("\n{} {} {}", name, column.name, column.type.to_string());
  }
  const bool is_unchanged = in.fixed<uint64_t>() == checksum(fingerprint);
  started_ = in.varint() != 0;
  plan_.runtime.context.started = restore_time(in);
  for (size_t i = 0; is_unchanged && i < planned_operators_; ++i) {
    if (dynamic_cast<PumpSink*>(plan_.operators[i].get()) == nullptr) plan_.operators[i]->restore(in);
  }
  return is_unchanged;
}

}  // namespace lagline::sql
