#include "formats/forward_message.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/encoding.h"
#include "formats/json.h"
#include "formats/text.h"

namespace lagline::forward {
namespace {

// Decoding can take 16 times the bytes, so each part that is decoded in one piece has a limit of its own.
constexpr size_t kLargestOptions = 64 << 10;
constexpr size_t kLongestChunkId = 1024;
constexpr size_t kEntriesInStretch = 1 << 14;
constexpr std::string_view kOwnKey = "lagline";

constexpr Failure kNotAMessage{"a message is not of the form [tag, time, record] or [tag, entries]"};
constexpr Failure kEntryTooLarge{"an entry unpacks to more than 16 MiB"};
constexpr Failure kBadTime{"its time is neither an EventTime nor a number of seconds before the year 2262"};

void append_member(std::string& out, const Field& field) {
  append_msgpack(out, Value::text(field.key));
  append_msgpack(out, field.value);
}

bool is_container(MsgpackReader in) { return in.at_map() || in.enter_array(); }

std::optional<Failure> skip_values(MsgpackReader& in, size_t count) {
  for (; count > 0; --count) {
    if (const Result<std::string_view> value = in.skip(); !value) return value.failure();
  }
  return std::nullopt;
}

/// The map in [time, metadata], unless it is empty.
std::string_view metadata_in(std::string_view header) {
  constexpr std::string_view kEmptyMap = "\x80";
  constexpr std::string_view kEmptyLongMap{"\xDF\0\0\0\0", 5};
  MsgpackReader in(header);
  if (in.enter_array().value_or(0) < 2 || !in.skip() || !in.at_map()) return {};
  const Result<std::string_view> map = in.skip();
  return !map || *map == kEmptyMap || *map == kEmptyLongMap ? std::string_view() : *map;
}

}  // namespace

bool is_too_large(Failure failure) {
  return failure.reason == kDecompressedTooLarge.reason || failure.reason == kEntryTooLarge.reason;
}

Result<Message> MessageReader::read(std::string_view bytes, size_t decompressed_limit, Instant now) {
  message_ = {};
  now_ = now;
  decompressed_limit_ = decompressed_limit;
  entries_.clear();
  arena_.clear();
  const Fault fault = read_parts(bytes);
  if (!fault) return message_;
  inflating_.close();
  return *fault;
}

std::span<const Entry> MessageReader::next_entries() {
  // These bytes were already validated.
  while (entries_.empty() && has_entries_left()) read_stretch();
  if (entries_.empty()) inflating_.close();
  handed_out_.swap(entries_);
  entries_.clear();
  return handed_out_;
}

MessageReader::Fault MessageReader::read_parts(std::string_view bytes) {
  MsgpackReader in(bytes);
  const size_t parts = in.enter_array().value_or(0);
  if (parts < 2 || is_container(in)) return kNotAMessage;
  const Result<Value> tag = in.read(arena_);
  if (!tag || !tag->is_text() || in.at_map()) return kNotAMessage;
  message_.tag = tag->as_text();

  // Fluent Bit's [time, metadata] stands only in entries, so an array here is the Forward mode.
  if (const std::optional<size_t> count = in.enter_array()) {
    body_ = {in.rest(), count};
    return check_entries();
  }
  MsgpackReader after = in;
  if (const Result<Value> packed = after.read(arena_); packed && packed->is_text()) {
    body_ = {packed->as_text()};
    const Fault fault = read_options(after);
    return fault ? fault : check_entries();
  }
  if (parts < 3) return kNotAMessage;
  message_.is_one_record = true;
  body_ = {.count = 0};
  rewind();
  const Fault fault = read_time_and_record(in, 0);
  return fault ? fault : read_options(in);
}

MessageReader::Fault MessageReader::read_options(MsgpackReader in) {
  if (!in.at_map()) return std::nullopt;
  if (in.rest().size() > kLargestOptions) return Failure{"a message's options are larger than 64 KiB"};
  const Result<Value> options = in.read(arena_);
  if (!options) return options.failure();
  if (const Value* id = options->find("chunk"); id != nullptr && !id->is_null()) {
    if (!id->is_text() || id->as_text().size() > kLongestChunkId)
      return Failure{"the option chunk is not a short text"};
    message_.chunk_id = id->as_text();
  }
  if (const Value report = member(*options, kOwnKey); report.is_text()) message_.report = report.as_text();
  if (const Value* how = options->find("compressed"); how != nullptr && !how->is_null()) {
    const auto* known =
        std::ranges::find(kCompressions, *how, [](const auto& each) { return Value::text(each.first); });
    if (known == kCompressions.end()) return Failure{"the option compressed is none of text, gzip and zstd"};
    if (!body_.count) body_.compression = known->second;
  }
  return std::nullopt;
}

MessageReader::Fault MessageReader::check_entries() {
  rewind();
  size_t stretches = 0;
  for (; has_entries_left(); ++stretches) {
    if (const Fault fault = read_stretch()) return fault;
  }
  const Fault fault = body_.count ? read_options(MsgpackReader(inflating_.rest())) : std::nullopt;
  if (stretches > 1) rewind();
  return fault;
}

void MessageReader::rewind() {
  inflating_.open(body_.bytes, body_.compression, decompressed_limit_);
  entries_left_ = body_.count;
  entries_.clear();
}

bool MessageReader::has_entries_left() const {
  return entries_left_ ? *entries_left_ > 0 : inflating_.has_more() || !inflating_.rest().empty();
}

MessageReader::Fault MessageReader::read_stretch() {
  entries_.clear();
  if (const Fault fault = inflating_.refill()) return fault;
  for (size_t count = 0; count < kEntriesInStretch && has_entries_left(); ++count) {
    MsgpackReader in(inflating_.rest());
    if (const Fault fault = read_entry(in)) {
      if (fault->reason != kMsgpackCutShort.reason || !inflating_.has_more()) return fault;
      return inflating_.rest().size() > kLargestRecord ? Fault(kEntryTooLarge) : std::nullopt;
    }
    inflating_.skip(inflating_.rest().size() - in.rest().size());
    if (entries_left_) --*entries_left_;
  }
  return std::nullopt;
}

// An entry has no effect until it is known to be whole, since one that is cut short is read again.
MessageReader::Fault MessageReader::read_entry(MsgpackReader& in) {
  const size_t items = in.enter_array().value_or(1);
  if (items >= 2) return read_time_and_record(in, items - 2);
  const Fault fault = skip_values(in, items);
  if (!fault) note_invalid("it is not of the form [time, record]");
  return fault;
}

MessageReader::Fault MessageReader::read_time_and_record(MsgpackReader& in, size_t extras) {
  const Result<std::string_view> time_bytes = in.skip();
  if (!time_bytes) return time_bytes.failure();
  const bool is_map = in.at_map();
  const Result<std::string_view> record = in.skip();
  if (!record) return record.failure();
  if (const Fault fault = skip_values(in, extras)) return fault;

  if (*record == kKeepAlive) return std::nullopt;
  const std::string_view metadata = metadata_in(*time_bytes);
  if (const Result<Instant> time = time_of(*time_bytes); !time) {
    note_invalid(time.reason());
  } else if (!is_map) {
    note_invalid("its record is not a map");
  } else if (record->size() + metadata.size() > kLargestRecord) {
    note_invalid("its record is larger than 16 MiB");
  } else {
    entries_.push_back({*time, *record, metadata});
  }
  return std::nullopt;
}

Result<Instant> MessageReader::time_of(std::string_view bytes) {
  MsgpackReader in(bytes);
  in.enter_array();
  if (is_container(in)) return kBadTime;

  Arena unused;
  const Result<Value> time = in.read(unused);
  if (!time) return kBadTime;
  if (time->kind() == Value::Kind::Time) return time->as_time();
  if (time->is_null() || (body_.count && *time == Value::integer(0))) {
    message_.lacks_times = true;
    return now_;
  }
  if (time->is_integer() && Moment{time->as_integer()}.instant()) return Moment{time->as_integer()}.instant();
  // A double is good to a microsecond for today's times, and its further digits are noise.
  // One with more digits, in a message that came as JSON, is text by now.
  const auto seconds = time->is_real() ? time->as_real() : time->is_text() ? parse_real(time->as_text()) : std::nullopt;
  if (seconds && std::abs(*seconds) < 9.2e9) return instant_from_nanos(std::llround(*seconds * 1e6) * 1000);
  return kBadTime;
}

void MessageReader::note_invalid(std::string_view fault) {
  if (message_.invalid_entries++ == 0) message_.first_fault = fault;
}

void append_entry(std::string& out, const Record& record, EntryOptions options) {
  const Value time = options.whole_seconds ? Value::integer(Moment::of(record.time).seconds) : Value::time(record.time);
  const bool with_metadata = options.with_metadata && record.metadata != nullptr;
  const std::array header{time, with_metadata ? *record.metadata : Value()};
  const std::array entry{with_metadata ? Value::array(header) : time, record.object()};
  append_msgpack(out, Value::array(entry));
}

std::string encode_packed(std::string_view tag, std::string entries, const PackedOptions& options) {
  return encode_packed_start(tag, std::move(entries)) + encode_options(options);
}

std::string encode_packed_start(std::string_view tag, std::string entries) {
  std::string head;
  append_msgpack_array_head(head, 3);
  append_msgpack(head, Value::text(tag));
  append_msgpack_binary_head(head, entries.size());
  entries.insert(0, head);
  return entries;
}

std::string encode_options(const PackedOptions& options) {
  const auto* compression =
      std::ranges::find(kCompressions, options.compression, [](const auto& each) { return each.second; });
  std::vector<Field> fields{{"size", Value::integer(static_cast<int64_t>(options.entry_count))},
                            {"compressed", Value::text(compression->first)}};
  if (options.chunk_id) fields.push_back({"chunk", Value::text(*options.chunk_id)});
  std::string out;
  append_msgpack_map_head(out, fields.size() + (options.report.empty() ? 0 : 1));
  for (const Field& field : fields) append_member(out, field);
  if (options.report.empty()) return out;
  append_msgpack(out, Value::text(kOwnKey));
  append_msgpack_binary(out, options.report);
  return out;
}

std::string encode_ack(std::string_view chunk_id, bool as_json, std::optional<Instant> clock) {
  const Field field{"ack", Value::text(chunk_id)};
  if (as_json) return to_json(Value::object({&field, 1}));
  std::string out;
  append_msgpack_map_head(out, clock ? 2 : 1);
  append_msgpack(out, Value::text(field.key));
  is_valid_utf8(chunk_id) ? append_msgpack(out, field.value) : append_msgpack_binary(out, chunk_id);
  if (clock) append_member(out, {kOwnKey, Value::integer(epoch_nanos(*clock))});
  return out;
}

std::string encode_hello_reply(Instant clock) {
  std::string out;
  append_msgpack_map_head(out, 1);
  append_member(out, {kOwnKey, Value::integer(epoch_nanos(clock))});
  return out;
}

std::optional<Instant> clock_in(std::string_view reply) {
  Arena arena;
  const Result<Value> value = MsgpackReader(reply).read(arena);
  const Value nanos = value ? member(*value, kOwnKey) : Value();
  const bool is_a_time = nanos.is_integer() && nanos.as_integer() >= 0;
  return is_a_time ? std::optional(instant_from_nanos(nanos.as_integer())) : std::nullopt;
}

bool is_ack_of(std::string_view reply, std::string_view chunk_id) {
  Arena arena;
  const Result<Value> value = MsgpackReader(reply).read(arena);
  const Value* id = value ? value->find("ack") : nullptr;
  return id != nullptr && *id == Value::text(chunk_id);
}

}  // namespace lagline::forward
