#include "plugins/output/search/bulk_sender.h"

#include <thread>

#include "formats/gzip.h"
#include "formats/json.h"
#include "formats/text.h"
#include "formats/uri.h"
#include "plugins/output/search/item_result.h"

namespace lagline::search {
namespace {

using namespace std::chrono_literals;

constexpr size_t kUsualRequestSize = 2 << 20;
constexpr size_t kSmallestLearntLimit = 16 << 10;
/// This bounds the size of a reply.
constexpr size_t kMostItems = 10'000;
/// A cluster that refuses so many single documents in a row is probably at fault itself.
constexpr size_t kMostUnexplainedRefusals = 16;
/// Between the tries of what was throttled. After the last, the buffer's own longer waits take over.
constexpr std::array kThrottleWaits{25ms, 50ms, 100ms, 200ms, 400ms};

/// The flag comes before the items, so those need no parsing.
bool reports_no_errors(std::string_view reply) {
  const std::string_view start = reply.substr(0, 128);
  return start.starts_with('{') && start.find(R"("errors":false)") < start.find(R"("items")");
}

}  // namespace

void BulkOptions::describe(Schema<BulkOptions>& s) {
  using Self = BulkOptions;
  s.option("bulk_message_request_threshold", &Self::threshold)
      .defaults_to("2m")
      .help("The largest request, before compression. A larger record is sent alone. -1 means the default.");
  s.option("compression_level", &Self::compression)
      .one_of({"no_compression", "best_speed", "best_compression", "default_compression"})
      .defaults_to("no_compression")
      .help("Compress requests with gzip.");
  s.option("unrecoverable_record_types", &Self::record_faults).help("More types of error that set a record aside.");
}

void BulkOptions::configure(const Setup& setup) {
  located_at(setup.where("bulk_message_request_threshold"),
             [&] { size_limit = threshold == "-1" ? kUsualRequestSize : parse_size(threshold).bytes; });
}

BulkRequest& BulkSender::request_to(const std::shared_ptr<Cluster>& cluster, std::string_view index) {
  BulkRequest& request = requests_[{cluster.get(), std::string(index)}];
  if (request.cluster) return request;
  request.cluster = cluster;
  request.path = fmt::format("{}{}/_bulk?filter_path=errors,items.*.status,items.*.error", index.empty() ? "" : "/",
                             uri_encode(index));
  if (requests_.size() == 1) request.body.reserve(std::min<size_t>(options_.size_limit, 2 * chunk_.weight()));
  return request;
}

void BulkSender::add(BulkRequest& request, uint64_t place, bool is_create) {
  const size_t start = request.items.empty() ? 0 : request.items.back().end;
  const size_t size = request.body.size() - start;
  request.items.push_back({place, start, request.body.size(), is_create});
  gathered_bytes_ += size;
  // A little early, so that the next record seldom makes a request too large.
  const size_t limit = options_.size_limit.load(std::memory_order_relaxed);
  if (++gathered_items_ == kMostItems || gathered_bytes_ + size > limit - limit / 64) flush();
}

void BulkSender::finish() {
  flush();
  if (cluster_works_) set_aside(unclear_);
  if (follows_a_store_) set_aside(refused_requests_);
  if (!refused_requests_.empty()) throw Postponed(refused_requests_.back().why);
  if (!unclear_.empty()) throw Postponed(unclear_.back().why);
  if (postponed_) throw Postponed(*postponed_);
}

void BulkSender::flush() {
  for (auto& [address, request] : requests_) {
    if (request.items.empty()) continue;
    send_until_settled(request);
    if (requests_.size() > 1) request.body.shrink_to_fit();
  }
  gathered_bytes_ = gathered_items_ = 0;
}

/// Leaves the request empty.
void BulkSender::send_until_settled(BulkRequest& request) {
  for (size_t waits = 0;; ++waits) {
    Deferred deferred;
    send(request, request.items, deferred);
    const bool has_progressed = deferred.items.size() < request.items.size();
    size_t size = 0;
    for (BulkRequest::Item& item : deferred.items) {
      std::char_traits<char>::move(&request.body[size], &request.body[item.start], item.end - item.start);
      item = {item.place, size, size + item.end - item.start, item.is_create};
      size = item.end;
    }
    request.body.resize(size);
    request.items.assign(deferred.items.begin(), deferred.items.end());
    if (request.items.empty()) return;

    reporter_.count_event("throttled", request.items.size());
    if (has_progressed && waits == kThrottleWaits.size()) --waits;
    if (waits == kThrottleWaits.size() || chunk_.is_cancelled()) {
      if (deferred.status == 503) throw Error(deferred.why);
      throw Refused(deferred.why);
    }
    std::this_thread::sleep_for(kThrottleWaits[waits]);
  }
}

void BulkSender::send(const BulkRequest& request, Items items, Deferred& deferred) {
  const auto lines = std::string_view(request.body).substr(items[0].start, items.back().end - items[0].start);
  if (items.size() == 1 || lines.size() <= options_.size_limit) {
    const Reply reply = post(request, lines);
    if (reply.is_success()) return read_results(reply, items, deferred);
    if (reply.status != 400 && reply.status != 413) reply.raise();

    // One document may be the cause of either.
    if (reply.status == 400) request.cluster->forget();
    options_.has_stored_since_refusal = false;
    if (items.size() == 1 && reply.status == 413 && lines.size() > kSmallestLearntLimit) {
      return unclear_.push_back({items[0].place, reply.quote()});
    }
    // The rest of the chunk is still offered, unsplit, so that a run of bad records does not hold it up.
    if (refused_requests_.size() == kMostUnexplainedRefusals) return postpone(reply.quote());
    if (items.size() == 1) return refused_requests_.push_back({items[0].place, reply.quote()});
    if (reply.status == 413) {
      options_.size_limit = std::min<size_t>(options_.size_limit, std::max(lines.size() / 2, kSmallestLearntLimit));
      reporter_.count_event("request_too_large", 1, [&] {
        return fmt::format("a request of {} is split, since {}", describe_size(lines.size()), reply.quote());
      });
    }
  }
  send(request, items.first(items.size() / 2), deferred);
  send(request, items.subspan(items.size() / 2), deferred);
}

Reply BulkSender::post(const BulkRequest& request, std::string_view lines) {
  using enum BulkOptions::Compression;
  StringPairs headers{{"Content-Type", "application/x-ndjson"}};
  std::string gzipped;
  if (options_.compression != None) {
    append_gzip_at_level(gzipped, lines,
                         options_.compression == BestSpeed ? 1
                         : options_.compression == Default ? 6
                                                           : 9);
    headers.emplace_back("Content-Encoding", "gzip");
    lines = gzipped;
  }
  return request.cluster->send(chunk_, "POST", request.path, lines, headers);
}

void BulkSender::read_results(const Reply& reply, Items items, Deferred& deferred) {
  const auto note_all_stored = [&] {
    for (const BulkRequest::Item& item : items) note_stored(item.place);
  };
  if (reports_no_errors(reply.body)) return note_all_stored();
  Arena arena;
  const Result<Value> json = JsonReader().read(reply.body, arena);
  if (json && member(*json, "errors") == Value::boolean(false)) return note_all_stored();
  const Value results = json ? member(*json, "items") : Value();
  if (!results.is_array() || results.items().size() != items.size()) {
    throw Refused(fmt::format("{}, which is no bulk reply for {} documents", reply.quote(), items.size()));
  }
  for (size_t i = 0; i < items.size(); ++i) {
    const Value action = results.items()[i];
    const Value result = action.is_object() && !action.fields().empty() ? action.fields()[0].value : Value();
    const Value error = member(result, "error");
    const int64_t status = member(result, "status").is_integer() ? member(result, "status").as_integer() : 0;
    switch (judge_item(status, error, items[i].is_create, options_.record_faults)) {
      case ItemResult::Stored: note_stored(items[i].place); break;
      case ItemResult::Busy:
        if (deferred.items.empty()) deferred = {{}, status, reply.quote(status, error)};
        deferred.items.push_back(items[i]);
        break;
      case ItemResult::IndexFault: postpone(reply.quote(status, error)); break;
      case ItemResult::RecordFault: chunk_.mark_refused(items[i].place, reply.quote(status, error)); break;
      case ItemResult::UnclearFault: unclear_.push_back({items[i].place, reply.quote(status, error)}); break;
    }
  }
}

void BulkSender::note_stored(uint64_t place) {
  chunk_.mark_delivered(place);
  cluster_works_ = true;
  follows_a_store_ = false;
  options_.has_stored_since_refusal.store(true, std::memory_order_relaxed);
  set_aside(refused_requests_);
}

void BulkSender::set_aside(std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) chunk_.mark_refused(refusal.place, refusal.why);
  refusals.clear();
}

}  // namespace lagline::search
