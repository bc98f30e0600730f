#include "pipeline/kinesis/writer.h"

#include "formats/base64.h"
#include "formats/text.h"
#include "pipeline/kinesis/stream_name.h"

namespace lagline::kinesis {
namespace {

bool may_blame_an_entry(const aws::ServiceError& error) {
  return error.name == "ValidationException" || error.name == "InvalidArgumentException";
}

}  // namespace

std::string Writer::next_key(std::string_view key) const {
  constexpr size_t kLongestKey = 256;
  if (is_firehose()) return {};
  return key.empty() ? fmt::format("{}{}", chunk_.id(), added_) : valid_utf8(utf8_prefix(key, kLongestKey));
}

void Writer::add(std::string_view data, std::string_view key, uint64_t records) {
  Entry entry{.key = next_key(key), .first = added_, .records = records};
  added_ += records;
  const size_t size = data.size() + entry.key.size();
  if (size > limits_.record_bytes) {
    return refuse(entry, "it is larger than the limit of " + describe_size(limits_.record_bytes));
  }
  if (entries_.size() == limits_.records || bytes_ + size > limits_.bytes) flush();
  entry.data = to_base64(data);
  entries_.push_back(std::move(entry));
  bytes_ += size;
}

uint64_t Writer::finish() {
  flush();
  if (!invalid_.empty() && !is_stream_working()) throw Postponed(invalid_.back().second);
  for (const auto& [entry, why] : invalid_) refuse(entry, why);
  return delivered_;
}

void Writer::refuse(const Entry& entry, std::string_view why) {
  for (uint64_t i = 0; i < entry.records; ++i) chunk_.mark_refused(entry.first + i, why);
}

void Writer::flush() {
  for (aws::Retries retries(chunk_, reporter_); !entries_.empty();) {
    const size_t before = entries_.size();
    const std::optional<aws::ServiceError> error = put();
    if (!error) break;
    if (may_blame_an_entry(*error)) return find_invalid(error->what());
    if (entries_.size() < before) retries.note_progress();
    retries.wait_after(*error, entries_.size());
  }
  bytes_ = 0;
}

/// Kinesis refuses a whole call for one bad entry, and likewise for a bad name of the stream.
void Writer::find_invalid(const std::string& why) {
  constexpr size_t kMaxUnexplained = 16;
  if (entries_.size() == 1) {
    invalid_.emplace_back(Entry{.first = entries_.front().first, .records = entries_.front().records}, why);
    if (invalid_.size() == kMaxUnexplained && !is_stream_working()) throw Postponed(why);
    entries_.clear();
    bytes_ = 0;
    return;
  }
  const auto middle = entries_.begin() + std::ssize(entries_) / 2;
  std::vector<Entry> second_half(std::make_move_iterator(middle), std::make_move_iterator(entries_.end()));
  entries_.erase(middle, entries_.end());
  flush();
  entries_ = std::move(second_half);
  flush();
}

std::span<const Value> Writer::call(Arena& arena) {
  std::vector<Value> records;
  for (const Entry& entry : entries_) {
    const std::array<Field, 2> fields{{{"Data", Value::text(entry.data)}, {"PartitionKey", Value::text(entry.key)}}};
    records.push_back(Value::object(arena.copy<Field>(std::span(fields).first(is_firehose() ? 1 : 2))));
  }
  const std::array<Field, 2> request{
      {is_firehose() ? Field{"DeliveryStreamName", Value::text(stream_)} : stream_field(stream_),
       {"Records", Value::array(records)}}};
  const Value reply = client_.call(is_firehose() ? "PutRecordBatch" : "PutRecords", Value::object(request), arena,
                                   [this] { return chunk_.is_cancelled(); });
  const std::span<const Value> results = aws::members(reply, is_firehose() ? "RequestResponses" : "Records");
  if (results.size() != entries_.size()) {
    fail("{} returned {} results for {} records", client_.service().title, results.size(), entries_.size());
  }
  return results;
}

std::optional<aws::ServiceError> Writer::put() {
  Arena arena;
  std::span<const Value> results;
  try {
    results = call(arena);
  } catch (const aws::ServiceError& error) {
    if (!error.is_throttling() && !may_blame_an_entry(error)) throw;
    return error;
  }

  std::optional<aws::ServiceError> worst;
  std::vector<Entry> failed;
  for (size_t i = 0; i < results.size(); ++i) {
    Entry& entry = entries_[i];
    const std::string code = to_text(member(results[i], "ErrorCode"));
    if (code.empty()) {
      for (uint64_t k = 0; k < entry.records; ++k) chunk_.mark_delivered(entry.first + k);
      delivered_ += entry.records;
      continue;
    }
    if (!worst || worst->is_throttling()) {
      worst.emplace(client_.service(), code, to_text(member(results[i], "ErrorMessage")));
    }
    failed.push_back(std::move(entry));
  }
  entries_ = std::move(failed);
  return worst;
}

}  // namespace lagline::kinesis
