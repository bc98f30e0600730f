#include "formats/otlp/request_writer.h"

#include <algorithm>

#include "formats/base64.h"
#include "formats/encoding.h"
#include "formats/json_quick.h"
#include "formats/numeral.h"
#include "formats/otlp/bytes_text.h"
#include "formats/otlp/unix_nanos.h"
#include "formats/otlp/wire.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/trail.h"

namespace lagline::otlp {
namespace {

// Bounds for the tags and lengths, or the keys and brackets, around a record and around a resource or a scope.
constexpr size_t kAroundRecord = 6;
constexpr size_t kAroundHead = 40;

/// Since 1970, if that is what OTLP can hold.
std::optional<uint64_t> nanos_in(const Value& value) {
  if (value.kind() == Value::Kind::Time) return std::max<int64_t>(0, epoch_nanos(value.as_time()));
  if (!value.is_text()) return std::nullopt;
  const Result<Moment> time = parse_iso8601(value.as_text(), TimeZone::utc());
  if (!time || time->seconds < 0) return std::nullopt;
  const auto seconds = static_cast<uint64_t>(time->seconds);
  if (seconds > (UINT64_MAX - time->nanos) / kNanosPerSecond) return std::nullopt;
  return seconds * kNanosPerSecond + time->nanos;
}

bool fits(const FieldSpec& spec, const Value& value);

bool fits_as_one(const FieldSpec& spec, const Value& value) {
  const auto is_within = [&](int64_t least, int64_t most) {
    return value.is_integer() && value.as_integer() >= least && value.as_integer() <= most;
  };
  switch (spec.type) {
    case Type::String: return value.is_text();
    case Type::Id: return value.is_text() && value.as_text().size() == 2 * spec.id_size && from_hex(value.as_text());
    case Type::Severity: return is_within(INT32_MIN, INT32_MAX);
    case Type::Uint32:
    case Type::Flags: return is_within(0, UINT32_MAX);
    case Type::Time: return nanos_in(value).has_value();
    default: break;
  }
  if (spec.message == Message::AnyValue) return true;
  return value.is_object() && std::ranges::all_of(value.fields(), [&](const Field& field) {
           const FieldSpec* inner = find_field(spec.message, field.key);
           return inner != nullptr && fits(*inner, field.value);
         });
}

/// Whether a record's value can be this field of a message, with nothing lost.
bool fits(const FieldSpec& spec, const Value& value) {
  if (spec.message == Message::KeyValue) return value.is_object();
  if (!spec.repeats) return fits_as_one(spec, value);
  return value.is_array() &&
         std::ranges::all_of(value.items(), [&](const Value& item) { return fits_as_one(spec, item); });
}

bool has_own_place(const Field& field) {
  for (const Message message : {Message::LogRecord, Message::Resource, Message::ScopeLogs, Message::ResourceLogs}) {
    if (const FieldSpec* spec = find_field(message, field.key)) return fits(*spec, field.value);
  }
  return false;
}

class ValueWriter {
 public:
  ValueWriter(std::string& out, size_t& replaced) : out_(out), replaced_(replaced) {}

  /// Writes those fields of `object` that the message has. They must fit.
  void write_fields(Message message, const Value& object) {
    for (const FieldSpec& spec : fields_of(message)) {
      const Value* value = spec.key.empty() ? nullptr : object.find(spec.key);
      if (value == nullptr) continue;
      if (spec.message == Message::KeyValue) {
        for (const Field& field : value->fields()) write_pair(spec.number, field);
      } else {
        for (const Value& item : spec.repeats ? value->items() : std::span(value, 1)) write_field(spec, item);
      }
    }
  }

  template <class Write>
  void nest(uint32_t number, Write write) {
    const size_t start = open_message(out_, number);
    write();
    close_message(out_, start);
  }

 private:
  void write_field(const FieldSpec& spec, const Value& value) {
    switch (spec.type) {
      case Type::String: return write_text(spec.number, value.as_text());
      case Type::Id: return write_bytes(out_, spec.number, from_hex(value.as_text()).value_or(""));
      case Type::Time: return write_number(out_, spec.number, spec.type, nanos_in(value).value_or(0));
      case Type::Message:
        if (spec.message == Message::AnyValue) return nest(spec.number, [&] { write_any(value); });
        return nest(spec.number, [&] { write_fields(spec.message, value); });
      default: return write_number(out_, spec.number, spec.type, value.as_integer());
    }
  }

  void write_text(uint32_t number, std::string_view text) {
    if (is_valid_utf8(text)) return write_bytes(out_, number, text);
    const std::string valid = valid_utf8(text);
    replaced_ += (valid.size() - text.size()) / 2;  // U+FFFD takes three bytes
    write_bytes(out_, number, valid);
  }

  void write_pair(uint32_t number, const Field& field) {
    nest(number, [&] {
      write_text(kKey, field.key);
      nest(kValue, [&] { write_any(field.value); });
    });
  }

  void write_any(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::Null: return;
      case Value::Kind::Bool: return write_number(out_, kBool, Type::Bool, value.as_bool() ? 1 : 0);
      case Value::Kind::Integer: return write_number(out_, kInt, Type::Int64, value.as_integer());
      case Value::Kind::Real:
        return write_number(out_, kDouble, Type::Double, std::bit_cast<uint64_t>(value.as_real()));
      case Value::Kind::Numeral: {
        const std::optional<double> real =
            is_whole_number(value.as_text()) ? std::nullopt : lossless_real(value.as_text());
        return real ? write_any(Value::real(*real)) : write_text(kString, value.as_text());
      }
      case Value::Kind::Time: {
        std::string text;
        append_iso8601(text, Moment::of(value.as_time()), TimeZone::utc(), 9);
        return write_text(kString, text);
      }
      case Value::Kind::Text: return write_text(kString, value.as_text());
      case Value::Kind::Array:
        return nest(kArray, [&] {
          for (const Value& item : value.items()) nest(kValues, [&] { write_any(item); });
        });
      case Value::Kind::Object: return write_map(value.fields());
    }
  }

  void write_map(std::span<const Field> fields) {
    const bool is_special = fields.size() == 1 && is_like_bytes_key(fields[0].key);
    if (is_special && fields[0].key == kBytesKey && fields[0].value.is_text()) {
      if (const std::optional<std::string> bytes = from_base64(fields[0].value.as_text())) {
        return write_bytes(out_, kBytes, *bytes);
      }
    }
    const size_t escape_size = is_special && fields[0].key != kBytesKey ? 1 : 0;
    nest(kKeyValueList, [&] {
      for (const Field& field : fields) write_pair(kValues, {field.key.substr(escape_size), field.value});
    });
  }

  std::string& out_;
  size_t& replaced_;
};

std::string_view body_key_of(const Record& record, bool is_from_otlp) {
  if (is_from_otlp && record.find("body") != nullptr) return "body";
  return record.find("message") != nullptr ? "message" : record.find("log") != nullptr ? "log" : "body";
}

void set_attributes(Record& placed, Record& others, bool is_from_otlp) {
  if (others.fields().empty()) return;
  const Value own = member(placed.object(), "attributes");
  if (!own.is_object()) return placed.set("attributes", others.object());
  Record all(placed.arena(), {}, own);
  for (const Field& field : others.fields()) all.append(field.key, field.value);
  const Value merged = object_of(all.fields());
  // A filter that sets a field means to replace the attribute. In another record, both are data.
  if (is_from_otlp || merged.fields().size() == all.fields().size()) return placed.set("attributes", merged);
  others.append("attributes", own);
  placed.set("attributes", others.object());
}

void set_severity(Record& placed, const Record& record) {
  for (const std::string_view key : {"severity_text", "level", "severity"}) {
    const Value name = member(record.object(), key);
    const int number = name.is_text() ? severity_named(name.as_text()) : 0;
    if (number == 0) continue;
    if (placed.find("severity_text") == nullptr) placed.append("severity_text", name);
    if (placed.find("severity_number") == nullptr) placed.append("severity_number", Value::integer(number));
    return;
  }
}

void set_times(Record& placed, const Record& record, bool is_from_otlp) {
  const std::string_view time_key = find_field(Message::LogRecord, kTime)->key;
  const Value time = Value::time(record.time);
  const Value* observed = placed.find("observed_time");
  // A log record that came without a time leaves without one. Its event time was its observed time, if it could be.
  const bool had_none =
      is_from_otlp && record.time_is_estimated &&
      (observed == nullptr || nanos_in(*observed) == nanos_in(time) || !instant_of(nanos_in(*observed).value_or(0)));
  if (!is_from_otlp && observed == nullptr && record.trail != nullptr) {
    placed.append("observed_time", Value::time(record.trail->first_read()));
  }
  if (!had_none && placed.find(time_key) == nullptr) placed.append(time_key, time);
}

/// The record with only fields that OTLP has a place for.
Record in_otlp_form(const Record& record) {
  const bool is_from_otlp =
      member(record.object(), "resource").is_object() && member(record.object(), "scope").is_object();
  const std::string_view body_key = body_key_of(record, is_from_otlp);
  Record placed(record.arena(), {});
  Record others(record.arena(), {});
  for (const Field& field : record.fields()) {
    if (field.key == body_key) {
      placed.append("body", field.value);
    } else {
      (field.key != "body" && has_own_place(field) ? placed : others).append(field.key, field.value);
    }
  }
  set_attributes(placed, others, is_from_otlp);
  if (!is_from_otlp) set_severity(placed, record);
  set_times(placed, record, is_from_otlp);
  return placed;
}

}  // namespace

void RequestWriter::add(const Record& record) {
  Record placed = in_otlp_form(record);
  if (placed.find("resource") == nullptr) placed.append("resource", resource_);
  if (placed.find("scope") == nullptr) placed.append("scope", Value::object({}));
  Entry entry = entries_.empty() ? Entry() : entries_.back();
  ValueWriter writer(room_, replaced_);

  room_.clear();
  writer.nest(kHead, [&] { writer.write_fields(Message::Resource, placed.object()); });
  writer.write_fields(Message::ResourceLogs, placed.object());
  if (room_ != last_resource_) {
    entry.resource = keep(Message::ResourceLogs, last_resource_ = room_);
    last_scope_.clear();
  }
  room_.clear();
  writer.write_fields(Message::ScopeLogs, placed.object());
  if (room_ != last_scope_) entry.scope = keep(Message::ScopeLogs, last_scope_ = room_);
  room_.clear();
  writer.write_fields(Message::LogRecord, placed.object());
  entry.record = keep(Message::LogRecord, room_);
  entries_.push_back(entry);
}

RequestWriter::Piece RequestWriter::keep(Message message, std::string_view protobuf) {
  const size_t start = text_.size();
  if (format_ == Format::Json) {
    append_as_json(text_, message, protobuf);
    // Its children follow.
    if (message != Message::LogRecord) text_.back() = ',';
  } else {
    text_ += protobuf;
  }
  return {start, text_.size() - start};
}

std::vector<uint64_t> RequestWriter::counts_within(size_t limit) const {
  std::vector<uint64_t> counts;
  size_t size = 0;
  const Entry* last = nullptr;
  for (const Entry& entry : entries_) {
    const size_t own = entry.record.size + kAroundRecord;
    const size_t scope = entry.scope.size + kAroundHead;
    const size_t resource = entry.resource.size + kAroundHead;
    if (last != nullptr) {
      size += own + (last->scope != entry.scope ? scope : 0) + (last->resource != entry.resource ? resource : 0);
    }
    if (last == nullptr || size > limit) {
      counts.push_back(0);
      size = own + scope + resource;
    }
    ++counts.back();
    last = &entry;
  }
  return counts;
}

std::string RequestWriter::request(uint64_t first, uint64_t count) const {
  std::string out(format_ == Format::Json ? "{" : "");
  append_children(out, Message::Request, std::span(entries_).subspan(first, count));
  return out;
}

void RequestWriter::append_children(std::string& out, Message parent, std::span<const Entry> entries) const {
  const FieldSpec& spec = *find_field(parent, parent == Message::Request ? kResourceLogs : kChildren);
  const bool are_records = spec.message == Message::LogRecord;
  const Piece Entry::*piece = are_records                  ? &Entry::record
                              : parent == Message::Request ? &Entry::resource
                                                           : &Entry::scope;
  const bool is_json = format_ == Format::Json;
  if (is_json) out.append("\"").append(spec.name).append("\":[");
  while (!entries.empty()) {
    size_t count = 1;
    while (!are_records && count < entries.size() && entries[count].*piece == entries[0].*piece) ++count;
    const size_t start = is_json ? 0 : open_message(out, spec.number);
    out += text_of(entries[0].*piece);
    if (!are_records) append_children(out, spec.message, entries.first(count));
    entries = entries.subspan(count);
    if (!is_json) close_message(out, start);
    if (is_json && !entries.empty()) out += ',';
  }
  if (is_json) out += "]}";
}

}  // namespace lagline::otlp
