#include "plugins/output/search/document_encoder.h"

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "plugins/shared/json_text.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline::search {
namespace {

constexpr std::string_view kTimestamp = "@timestamp";
constexpr size_t kLongestId = 512;

/// In these options a.b means $.a.b.
std::optional<FieldPath> field_at(const Parameter& option) {
  if (option.value.empty()) return std::nullopt;
  const bool is_dotted = !option.value.starts_with('$') && option.value.find('.') != std::string::npos;
  return located_at(option.value_at, [&] { return FieldPath(is_dotted ? "$." + option.value : option.value); });
}

Operation operation_of(const Parameter& option) {
  constexpr std::array<std::string_view, 4> kNames{"index", "create", "update", "upsert"};
  const auto* const found = std::ranges::find(kNames, option.value);
  if (found != kNames.end()) return static_cast<Operation>(found - kNames.begin());
  fail_at(option.value_at, "write_operation: \"{}\" is not allowed{}", printable(option.value),
          suggestion(option.value, kNames));
}

int64_t finest_unit_of(std::string_view time_format) {
  const std::vector<TimeDirective> directives = split_time_format(time_format);
  const auto has_only = [&](std::string_view letters) {
    return std::ranges::all_of(directives, [&](const TimeDirective& each) {
      return each.letter == 0 || letters.find(each.letter) != std::string_view::npos;
    });
  };
  return has_only("YymdjFGVUW") ? 86'400 : has_only("YymdjFGVUWH") ? 3600 : 1;
}

/// 20 characters of base64url, like the server's own ids, which it stores as 15 bytes. The ids of one run differ only
/// at their end, so its index of them stays small and is quick to search.
void append_id(std::string& out, const RecordId& id) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  const uint64_t high = id.origin >> 4;
  const uint64_t low = id.origin << 56 | (id.serial & ((uint64_t{1} << 56) - 1));
  std::array<char, 28> text{'"', '_', 'i', 'd', '"', ':', '"'};
  for (int i = 0; i < 10; ++i) {
    text[7 + i] = kDigits[high >> (54 - 6 * i) & 63];
    text[17 + i] = kDigits[low >> (54 - 6 * i) & 63];
  }
  text.back() = '"';
  out.append(text.data(), text.size());
}

/// Empty if there is no such field. The result may view `room`.
std::string_view text_at(const std::optional<FieldPath>& field, const Record& record, std::string& room) {
  const Value* value = field ? field->find(record) : nullptr;
  if (value == nullptr) return {};
  if (value->is_text()) return value->as_text();
  room.clear();
  append_text(room, *value);
  return room;
}

void separate_member(std::string& out) {
  if (out.back() != '{') out += ',';
}

void append_member(std::string& out, std::string_view name, std::string_view text) {
  if (text.empty()) return;
  separate_member(out);
  append_json(out.append("\"").append(name).append("\":"), Value::text(text));
}

}  // namespace

void DocumentOptions::describe(Schema<DocumentOptions>& s) {
  using Self = DocumentOptions;
  s.option("logstash_format", &Self::logstash_format)
      .defaults_to("false")
      .help("Name the index after the record's date, and add @timestamp.");
  s.option("logstash_prefix_separator", &Self::logstash_prefix_separator).defaults_to("-").help("Before the date.");
  s.option("utc_index", &Self::utc_index).defaults_to("true").help("That date is in UTC, and not in the local zone.");
  s.option("target_index_key", &Self::target_index_key).help("A field that names the index. It is removed.");
  s.option("include_index_in_url", &Self::index_in_url).defaults_to("false").help("Post to /INDEX/_bulk.");
  s.option("include_timestamp", &Self::include_timestamp).defaults_to("false").help("Add @timestamp if it is missing.");
  s.option("time_key_format", &Self::time_key_format).help("How to read time_key and @timestamp, as for strptime.");
  s.option("time_precision", &Self::time_precision)
      .defaults_to("9")
      .at_least("0")
      .at_most("9")
      .help("The digits after the second in @timestamp.");
  s.option("time_key_exclude_timestamp", &Self::time_key_exclude_timestamp)
      .defaults_to("false")
      .help("Add no @timestamp to a record that has time_key.");
  s.option("include_tag_key", &Self::include_tag_key).defaults_to("false").help("Add the tag.");
  s.option("remove_keys", &Self::remove_keys).help("Fields to leave out, such as the one in id_key.");
  s.option("flatten_hashes", &Self::flatten_hashes).defaults_to("false").help("Move nested fields to the top level.");
  s.option("flatten_hashes_separator", &Self::flatten_hashes_separator).defaults_to("_").help("Joins their names.");
  s.option("generate_ids", &Self::generate_ids)
      .help("Give a document without an id one of lagline's, so that a repeat is stored once. True, except for aoss.");
  s.option("remove_keys_on_update", &Self::remove_keys_on_update).help("Fields that an update leaves as they are.");
  s.option("suppress_doc_wrap", &Self::suppress_doc_wrap)
      .defaults_to("false")
      .help("The record is the whole body of an update, such as a script.");
}

void DocumentOptions::configure(const Setup& setup) {
  index_field = field_at({.value = target_index_key, .value_at = setup.where("target_index_key")});
  if (time_key_format.empty()) return;
  located_at(setup.where("time_key_format"), [&] { time_reader.add(time_key_format); });
  time_reader.add_any_spelling();
}

DocumentEncoder::DocumentEncoder(const DocumentOptions& options, const TargetOptions& target, Reporter& reporter)
    : options_(options),
      reporter_(reporter),
      operation_(operation_of(target.write_operation)),
      index_start_(options.logstash_format ? target.logstash_prefix.value + options.logstash_prefix_separator
                                           : target.index_name.value),
      date_format_(target.logstash_dateformat.value),
      date_unit_(finest_unit_of(target.logstash_dateformat.value)),
      pipeline_(target.pipeline.value),
      time_key_(target.time_key.value),
      tag_key_(target.tag_key.value),
      id_field_(field_at(target.id_key)),
      routing_field_(field_at(target.routing_key)) {
  if (operation_ >= Operation::Update && !id_field_) {
    fail_at(target.write_operation.value_at, "write_operation {} needs id_key", target.write_operation.value);
  }
}

bool DocumentEncoder::begin(Record& record) {
  if (options_.flatten_hashes) {
    Record flat(record.arena(), record.time);
    scratch_.clear();
    flatten(record.object(), flat);
    merge_repeated_keys(flat);
    record = flat;
  }
  const Instant time = options_.logstash_format || options_.include_timestamp ? stamp(record) : record.time;
  if (const std::string_view own = text_at(options_.index_field, record, scratch_); !own.empty()) {
    options_.index_field->remove(record);
    period_.reset();
    return use_index(own);
  }
  if (options_.logstash_format) return use_date_of(time);
  return (action_.empty() || options_.index_field) && use_index(index_start_);
}

/// scratch_ holds the start of each field's new name.
void DocumentEncoder::flatten(const Value& object, Record& into) {
  const size_t start = scratch_.size();
  for (const Field& field : object.fields()) {
    scratch_.resize(start);
    scratch_ += field.key;
    if (field.value.is_object()) {
      scratch_ += options_.flatten_hashes_separator;
      flatten(field.value, into);
    } else {
      into.append(start == 0 ? field.key : into.arena().copy(scratch_), field.value);
    }
  }
}

/// Returns the time that the document has.
Instant DocumentEncoder::stamp(Record& record) {
  const Value* own = record.find(kTimestamp);
  const bool keeps_own = own != nullptr && !options_.rewrites_timestamp;
  if (keeps_own && !options_.logstash_format) return record.time;
  const Value* given = own != nullptr || time_key_.empty() ? own : record.find(time_key_);
  Instant time = record.time;
  if (given != nullptr) {
    // Not the clock, so that a repeat goes to the same index.
    const Result<Instant> read = options_.time_reader.read(*given, std::chrono::floor<std::chrono::seconds>(time));
    if (read) {
      time = *read;
    } else {
      reporter_.count_event("bad_time", 1, [&] {
        return fmt::format("the event time stands in for {}: {}", printable(to_json(*given), 60), read.reason());
      });
    }
  }
  if (keeps_own || (given != own && options_.time_key_exclude_timestamp)) return time;
  own != nullptr ? record.set(kTimestamp, timestamp_of(time)) : record.append(kTimestamp, timestamp_of(time));
  return time;
}

/// It lasts until the next call.
Value DocumentEncoder::timestamp_of(Instant time) {
  constexpr size_t kFractionStart = std::string_view("2024-03-05T10:02:03.").size();
  const Moment moment = Moment::of(time);
  const std::optional<Moment> last = std::exchange(last_timestamp_, moment);
  if (!last || last->seconds != moment.seconds) {
    timestamp_.clear();
    append_iso8601(timestamp_, moment, TimeZone::fixed(local_zone_.offset_at(moment.seconds)), options_.time_precision);
  } else if (last->nanos != moment.nanos) {
    auto rest = static_cast<uint32_t>(moment.nanos);
    for (int64_t digit = 8; digit >= 0; --digit, rest /= 10) {
      if (digit < options_.time_precision) timestamp_[kFractionStart + digit] = static_cast<char>('0' + rest % 10);
    }
  }
  return Value::text(timestamp_);
}

bool DocumentEncoder::use_date_of(Instant time) {
  const Moment moment = Moment::of(time);
  const TimeZone zone = options_.utc_index ? TimeZone::utc() : local_zone_;
  const int64_t period = floor_div(moment.seconds + zone.offset_at(moment.seconds), date_unit_);
  if (std::exchange(period_, period) == period) return false;
  date_.clear();
  date_format_.append(date_, moment, zone);
  return use_index(scratch_.assign(index_start_).append(date_));
}

bool DocumentEncoder::use_index(std::string_view name) {
  if (!action_.empty() && equal_ignoring_case(name, index_)) return false;
  index_ = name;
  for (char& c : index_) c = ascii_lower(c);
  action_ = operation_ == Operation::Index    ? R"({"index":{)"
            : operation_ == Operation::Create ? R"({"create":{)"
                                              : R"({"update":{)";
  if (!options_.index_in_url) append_member(action_, "_index", index_);
  append_member(action_, "_type", type_);
  append_member(action_, "pipeline", pipeline_);
  return true;
}

std::optional<Failure> DocumentEncoder::append(Record& record, std::string_view tag, const RecordId& id,
                                               std::string& out) {
  if (options_.include_tag_key) record.set(tag_key_, Value::text(tag));
  const std::string_view own_id = text_at(id_field_, record, scratch_);
  const bool is_update = operation_ >= Operation::Update;
  // For any of these, the server would refuse the whole request.
  if (index_.empty()) return Failure{"the name of its index is empty"};
  if (own_id.size() > kLongestId) return Failure{"its id is longer than 512 bytes"};
  if (own_id.empty() && is_update) return Failure{"an update needs an id, and the field in id_key is missing"};

  out += action_;
  if (!own_id.empty()) {
    append_member(out, "_id", own_id);
  } else if (*options_.generate_ids) {
    separate_member(out);
    append_id(out, id);
  }
  append_member(out, "routing", text_at(routing_field_, record, scratch_));
  out += "}}\n";

  for (const FieldPath& path : options_.remove_keys) path.remove(record);
  is_update ? append_update(record, out) : append_json(out, record.object(), reporter_);
  out += '\n';
  return std::nullopt;
}

void DocumentEncoder::append_update(Record& record, std::string& out) {
  Record changes = record.shallow_copy(record.arena());
  for (const FieldPath& path : options_.remove_keys_on_update) path.remove(changes);
  if (options_.suppress_doc_wrap) return append_json(out, changes.object(), reporter_);
  append_json(out += R"({"doc":)", changes.object(), reporter_);
  if (operation_ == Operation::Upsert && options_.remove_keys_on_update.empty()) {
    out += R"(,"doc_as_upsert":true)";
  } else if (operation_ == Operation::Upsert) {
    append_json(out += R"(,"upsert":)", record.object());
  }
  out += '}';
}

}  // namespace lagline::search
