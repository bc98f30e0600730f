#include "pipeline/kinesis/writer.h"

#include "formats/base64.h"
#include "formats/text.h"

namespace lagline::kinesis {

void Writer::add(std::string_view data, std::string_view key) {
  constexpr size_t kLongestKey = 256;
  Entry entry{.key =
                  key.empty() ? fmt::format("{}{}", chunk_.id(), added_) : valid_utf8(utf8_prefix(key, kLongestKey))};
  ++added_;
  const size_t size = data.size() + entry.key.size();
  if (size > limits_.record_bytes) {
    ++too_large_;
    return;
  }
  if (entries_.size() == limits_.records || bytes_ + size > limits_.bytes) flush();
  entry.data = to_base64(data);
  entries_.push_back(std::move(entry));
  bytes_ += size;
}

void Writer::finish() {
  flush();
  if (too_large_ == 0) return;
  throw Unrecoverable(fmt::format("{} records are over {}, and Kinesis took the other {}", too_large_,
                                  describe_size(limits_.record_bytes), added_ - too_large_));
}

void Writer::flush() {
  constexpr int kMostFailures = 3;
  int failures = 0;
  for (int waits = 0; !entries_.empty(); ++waits) {
    const size_t before = entries_.size();
    const std::optional<ServiceError> error = put();
    if (!error) break;
    if (entries_.size() < before) waits = failures = 0;
    if (error->is_throttling()) {
      reporter_.count_event("throttled", entries_.size(),
                            [&] { return fmt::format("{}; slowing down", error->what()); });
    } else if (++failures == kMostFailures) {
      throw Error(error->what());
    }
    back_off(waits, [this] { return chunk_.is_cancelled(); });
  }
  bytes_ = 0;
}

std::optional<ServiceError> Writer::put() {
  Arena arena;
  std::vector<Value> records;
  for (const Entry& entry : entries_) {
    const std::array<Field, 2> fields{{{"Data", Value::text(entry.data)}, {"PartitionKey", Value::text(entry.key)}}};
    records.push_back(Value::object(arena.copy<Field>(fields)));
  }
  const std::array<Field, 2> request{{{"StreamName", Value::text(stream_)}, {"Records", Value::array(records)}}};
  std::span<const Value> results;
  try {
    results = members(
        client_.call("PutRecords", Value::object(request), arena, [this] { return chunk_.is_cancelled(); }), "Records");
  } catch (const ServiceError& error) {
    if (error.name == "ValidationException") throw Unrecoverable(error.what());
    if (!error.is_throttling()) throw;
    return error;
  }
  if (results.size() != entries_.size()) fail("Kinesis answers for {} of {} records", results.size(), entries_.size());

  std::optional<ServiceError> worst;
  std::vector<Entry> failed;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string code = to_text(member(results[i], "ErrorCode"));
    if (code.empty()) continue;
    if (!worst || worst->is_throttling())
      worst.emplace(printable(code), printable(to_text(member(results[i], "ErrorMessage"))));
    failed.push_back(std::move(entries_[i]));
  }
  entries_ = std::move(failed);
  return worst;
}

}  // namespace lagline::kinesis
