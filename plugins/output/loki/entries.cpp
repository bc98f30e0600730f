#include "plugins/output/loki/entries.h"

#include <algorithm>

#include "formats/text.h"
#include "plugins/shared/json_text.h"

namespace lagline {
namespace {

/// Loki keeps only one of the entries with the same stream, time and line. So the digits below the millisecond come
/// from the record's id: they differ between records, count up, and are the same on every try. A time's own digits
/// cannot stay, since they repeat too, as for the lines of one read, and a repeat may be in another chunk.
int64_t distinct_nanos(Instant time, const RecordId& id) {
  // Each run starts at a place of its own, and far from where the count wraps.
  const uint64_t count = id.origin % (kNanosPerMilli / 2) + id.serial;
  return static_cast<int64_t>(static_cast<uint64_t>(epoch_millis(time)) * kNanosPerMilli + count % kNanosPerMilli);
}

}  // namespace

void LokiEntries::add(const std::string& labels, Instant time, const RecordId& id, std::string_view line,
                      Reporter& reporter) {
  const Stream& stream = *streams_.try_emplace(labels, streams_.size()).first;
  const int64_t nanos = distinct_nanos(time, id);
  const size_t start = text_.size();
  append_integer(text_ += "[\"", nanos);
  append_json(text_ += "\",", Value::text(line), reporter);
  text_ += ']';
  entries_.push_back({&stream, entries_.size(), nanos, start, text_.size() - start});
}

std::vector<uint64_t> LokiEntries::sort() {
  std::ranges::sort(entries_, {}, [](const Entry& each) { return std::pair(each.nanos, each.place); });
  std::vector<uint64_t> places;
  for (const Entry& entry : entries_) places.push_back(entry.place);
  return places;
}

std::vector<uint64_t> LokiEntries::counts_within(size_t limit) const {
  constexpr uint64_t kLongestSpan = Duration(std::chrono::minutes(30)).count();
  std::vector<uint64_t> counts;
  std::vector<size_t> last_run_of_stream(streams_.size());
  size_t size = 0;
  uint64_t start = 0;
  for (const Entry& entry : entries_) {
    if (counts.empty() || size + entry.size > limit || entry.nanos - start > kLongestSpan) {
      counts.push_back(0);
      size = 0;
      start = entry.nanos;
    }
    ++counts.back();
    const bool is_first = std::exchange(last_run_of_stream[entry.stream->second], counts.size()) != counts.size();
    size += entry.size + 1 + (is_first ? entry.stream->first.size() : 0);
  }
  return counts;
}

std::string LokiEntries::request(uint64_t first, uint64_t count) const {
  const auto run = std::span(entries_).subspan(first, count);
  std::vector<Entry> by_stream(run.begin(), run.end());
  std::ranges::stable_sort(by_stream, {}, [](const Entry& each) { return each.stream->second; });
  std::string body = R"({"streams":[)";
  const Stream* open = nullptr;
  for (const Entry& entry : by_stream) {
    if (open != nullptr) body += open == entry.stream ? "," : "]},";
    if (open != entry.stream) body.append(R"({"stream":)").append(entry.stream->first).append(R"(,"values":[)");
    open = entry.stream;
    body.append(text_, entry.start, entry.size);
  }
  return body += "]}]}";
}

}  // namespace lagline
