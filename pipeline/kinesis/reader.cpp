#include "pipeline/kinesis/reader.h"

#include "formats/base64.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/kinesis/stream_name.h"
#include "pipeline/os/waker.h"
#include "pipeline/stream/raw_records.h"

namespace lagline::kinesis {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxQueuedBytes = 8 << 20;
constexpr size_t kMaxExpectedBytes = 32 << 20;
constexpr size_t kMaxFetchers = 16;
constexpr size_t kBytesPerRead = 128 << 10;
constexpr Duration kShortestInterval = 200ms;  // a shard takes five calls a second
constexpr Duration kAfterFault = 1s;

uint32_t number_of(const Value& id) {
  const std::optional<uint32_t> shard = parse_shard_id(to_text(id));
  if (!shard) fail("Kinesis names a shard {}", printable(to_text(id)));
  return *shard;
}

/// Compares two sequence numbers, which are decimals too long for any integer type.
bool is_not_after(std::string_view a, std::string_view b) { return std::pair(a.size(), a) <= std::pair(b.size(), b); }

}  // namespace

Reader::Reader(const aws::Client& client, Settings settings, const ReadRequest& request, const Clock& clock)
    : client_(client),
      settings_(std::move(settings)),
      name_(name_in(settings_.stream)),
      waker_(request.waker),
      reporter_(*request.reporter),
      clock_(clock),
      start_(std::min(request.start, clock.now())) {
  if (request.position) {
    ByteReader in(*request.position);
    start_ = instant_from_nanos(in.signed_varint());
    polled_stream_created_ = read_stream_created_ = in.text();
    places_ = positions_in(*request.position);
    for (const auto& [shard, place] : places_) polls_[shard].place = place;
  }
  lister_ = std::thread([this] { keep_listing(); });
}

std::string Reader::position() const {
  ByteWriter out;
  out.signed_varint(epoch_nanos(start_));
  out.text(read_stream_created_);
  for (const auto& [shard, place] : places_) {
    out.varint(shard);
    out.text(place.has_ended ? "" : place.last);
    out.varint(place.has_ended ? 1 : 0);
  }
  return out.str();
}

std::map<uint32_t, Reader::ShardPosition> Reader::positions_in(std::string_view position) {
  ByteReader in(position);
  in.signed_varint();
  in.text();
  std::map<uint32_t, ShardPosition> places;
  while (!in.at_end()) {
    const auto shard = static_cast<uint32_t>(in.varint());
    places[shard] = {std::string(in.text()), in.varint() != 0};
  }
  return places;
}

bool Reader::precedes(const StreamRecord& record, std::string_view position) const {
  const ShardPosition place = positions_in(position)[record.shard];
  return place.has_ended || is_not_after(record.sequence, place.last);
}

bool Reader::has_reached(std::string_view position) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(positions_in(position), [&](const auto& entry) {
    const auto& [shard, wanted] = entry;
    const ShardPosition own = places_.contains(shard) ? places_.at(shard) : ShardPosition();
    if (own.has_ended || (!wanted.has_ended && is_not_after(wanted.last, own.last))) return true;
    // The records that it lacks may have expired.
    if (!unfinished_ || !pages_.empty()) return false;
    return !unfinished_->contains(shard) || unfinished_->at(shard).empty_at != Steady::time_point();
  });
}

bool Reader::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  const std::lock_guard lock(mutex_);
  for (size_t bytes = 0; !pages_.empty() && bytes < kBytesPerRead;) {
    Page& page = pages_.front();
    if (!page.stream_created.empty()) {
      if (!std::exchange(read_stream_created_, page.stream_created).empty()) places_.clear();
      pages_.pop_front();
      continue;
    }
    ShardPosition& place = places_[page.shard];
    if (page.records.empty()) {
      place.has_ended = page.ends_shard;
      pages_.pop_front();
      continue;
    }
    const FetchedRecord& next = page.records.front();
    records.push_back({.data = Value::text(arena.copy(next.data)),
                       .time = next.arrival,
                       .arrival = next.arrival,
                       .tag = name_,
                       .partition_key = arena.copy(next.key),
                       .shard = page.shard,
                       .sequence = arena.copy(next.sequence)});
    place.last = next.sequence;
    bytes += next.data.size() + sizeof next;
    queued_bytes_ -= next.data.size() + sizeof next;
    page.records.pop_front();
  }
  changed_.notify_all();
  return records.size() > before;
}

bool Reader::await_more(const Cancelled& cancelled) {
  const Steady::time_point asked_at = Steady::now();
  const auto was_found_empty = [&](const auto& entry) { return entry.second.empty_at >= asked_at; };
  for (std::unique_lock lock(mutex_); !cancelled(); changed_.wait_for(lock, 100ms)) {
    if (!pages_.empty()) return true;
    if (unfinished_ && std::ranges::all_of(*unfinished_, was_found_empty)) break;
    if (fault_ && clock_.now() - fault_->since > 5s) fail("cannot read to the end: {}", fault_->why);
  }
  return false;
}

void Reader::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  lock.unlock();
  if (lister_.joinable()) lister_.join();
  for (std::thread& fetcher : std::exchange(fetchers_, {})) fetcher.join();
}

/// The shards that are known are read meanwhile, whatever happens here.
void Reader::keep_listing() {
  Lock lock(mutex_);
  for (int failures = 0; !closing_;) {
    needs_listing_ = false;
    lock.unlock();
    bool is_complete = false;
    try {
      const bool is_identified = identify_stream();
      take_listing(list_shards());
      is_complete = is_identified;
    } catch (const Error& error) {
      note_fault(error);
      const std::lock_guard failing(mutex_);
      is_listing_failing_ = true;
    }
    lock.lock();
    failures = is_complete ? 0 : std::min(failures + 1, 4);
    const Duration pause = is_complete ? std::min(kShortestInterval, settings_.poll_interval) : kAfterFault * failures;
    changed_.wait_for(lock, pause, [this] { return closing_.load(); });
    changed_.wait(lock, [&] { return closing_ || needs_listing_ || !is_complete; });
  }
}

/// False if it should be tried again. An account may make only a few of these calls a second.
bool Reader::identify_stream() {
  Arena arena;
  std::string created;
  try {
    const Value reply = call("DescribeStreamSummary", {stream_field(settings_.stream)}, arena);
    created = to_text(member(member(reply, "StreamDescriptionSummary"), "StreamCreationTimestamp"));
  } catch (const aws::ServiceError& error) {
    if (error.name == "AccessDeniedException") return true;
    if (!error.is_throttling()) throw;
    reporter_.count_event("throttled", 1);
    return false;
  }
  if (created.empty() || created == polled_stream_created_) return true;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(polled_stream_created_, created).empty()) {
    reporter_.count_event("gap", 1, [&] {
      return fmt::format("stream {} is not the one that was read before, and is read afresh", name_);
    });
    polls_.clear();
    unfinished_.reset();
    ++streams_replaced_;
  }
  pages_.push_back({.stream_created = created});
  return true;
}

std::map<uint32_t, Shard> Reader::list_shards() {
  std::map<uint32_t, Shard> shards;
  std::string token;
  do {
    Arena arena;
    const Value reply = call(
        "ListShards", {token.empty() ? stream_field(settings_.stream) : Field{"NextToken", Value::text(token)}}, arena);
    for (const Value& each : aws::members(reply, "Shards")) {
      Shard& shard = shards[number_of(member(each, "ShardId"))];
      const Value range = member(each, "HashKeyRange");
      shard.first = parse_hash_key(to_text(member(range, "StartingHashKey"))).value_or(0);
      shard.last = parse_hash_key(to_text(member(range, "EndingHashKey"))).value_or(~HashKey{0});
      for (const char* name : {"ParentShardId", "AdjacentParentShardId"}) {
        if (!member(each, name).is_null()) shard.parents.push_back(number_of(member(each, name)));
      }
    }
    token = to_text(member(reply, "NextToken"));
  } while (!token.empty());
  return shards;
}

void Reader::take_listing(const std::map<uint32_t, Shard>& shards) {
  const std::lock_guard lock(mutex_);
  is_listing_failing_ = false;
  for (const auto& [shard, poll] : polls_) {
    if (shards.contains(shard) || poll.place.has_ended) continue;
    reporter_.count_event("gap", 1,
                          [&, number = shard] { return shard_id(number) + " expired before it was read to its end"; });
    hand_over({{shard, {}, true}});
  }
  std::erase_if(polls_, [&](const auto& entry) { return !shards.contains(entry.first); });
  for (const auto& [number, shard] : shards) polls_[number].listed = shard;
  // While a reshard is under way, a shard may have ended and its children not be listed yet.
  needs_listing_ |= std::ranges::any_of(polls_, [&](const auto& parent) {
    return parent.second.place.has_ended && std::ranges::none_of(shards, [&](const auto& child) {
             return std::ranges::count(child.second.parents, parent.first) > 0;
           });
  });
  if (!unfinished_) unfinished_.emplace();
  std::erase_if(*unfinished_, [&](const auto& entry) {
    return !polls_.contains(entry.first) || polls_[entry.first].place.has_ended;
  });
  for (const auto& [shard, poll] : polls_) {
    if (!poll.place.has_ended) unfinished_->try_emplace(shard);
  }
  while (fetchers_.size() < std::min(unfinished_->size(), kMaxFetchers)) {
    fetchers_.emplace_back([this] { keep_fetching(); });
  }
  changed_.notify_all();
}

void Reader::keep_fetching() {
  for (Lock lock(mutex_);;) {
    auto entry = await_due_shard(lock);
    if (entry == polls_.end()) return;
    const uint32_t shard = entry->first;
    const uint64_t replaced_before = streams_replaced_;
    Poll poll = entry->second;
    entry->second.is_taken = true;
    const size_t expected = poll.expected_bytes;
    expected_bytes_ += expected;

    lock.unlock();
    std::optional<Fetched> fetched = try_to_fetch(shard, poll);
    lock.lock();

    expected_bytes_ -= expected;
    changed_.notify_all();
    entry = polls_.find(shard);
    if (entry == polls_.end() || streams_replaced_ != replaced_before) continue;
    needs_listing_ |= poll.is_failing || poll.place.has_ended;
    poll.listed = entry->second.listed;
    entry->second = std::move(poll);
    if (fetched) hand_over(std::move(*fetched));
  }
}

/// Also waits for room, so that a consumer that is blocked leaves its records in the stream. Gives the end at close().
Reader::Polls::iterator Reader::await_due_shard(Lock& lock) {
  while (!closing_) {
    auto next = polls_.end();
    for (auto each = polls_.begin(); unfinished_ && each != polls_.end(); ++each) {
      if (is_ready(each->second) && (next == polls_.end() || each->second.due < next->second.due)) next = each;
    }
    if (next == polls_.end() || queued_bytes_ >= kMaxQueuedBytes ||
        expected_bytes_ + next->second.expected_bytes > kMaxExpectedBytes) {
      changed_.wait(lock);
    } else if (const Steady::time_point due = next->second.due; due > Steady::now()) {
      changed_.wait_until(lock, due);
    } else {
      return next;
    }
  }
  return polls_.end();
}

bool Reader::is_ready(const Poll& poll) const {
  return !poll.is_taken && !poll.place.has_ended && std::ranges::all_of(poll.listed.parents, [&](uint32_t parent) {
    const auto known = polls_.find(parent);
    return known == polls_.end() || known->second.place.has_ended;
  });
}

/// An error in one shard must not delay the others.
std::optional<Reader::Fetched> Reader::try_to_fetch(uint32_t shard, Poll& poll) {
  try {
    poll.is_failing = false;
    return fetch(shard, poll);
  } catch (const Error& error) {
    poll.is_failing = true;
    poll.due = Steady::now() + kAfterFault;
    note_fault(error);
    return std::nullopt;
  }
}

std::optional<Reader::Fetched> Reader::fetch(uint32_t shard, Poll& poll) {
  const Steady::time_point asked_at = Steady::now();
  Arena arena;
  Value reply;
  try {
    if (poll.iterator.empty()) poll.iterator = iterator_for(shard, poll.place);
    const Field arn = is_arn(settings_.stream) ? stream_field(settings_.stream) : Field{};
    reply = call("GetRecords", {{"ShardIterator", Value::text(poll.iterator)}, arn}, arena);
  } catch (const aws::ServiceError& error) {
    if (error.is_throttling()) {
      reporter_.count_event("throttled", 1, [&] { return fmt::format("{}; slowing down", error.what()); });
      poll.due = Steady::now() + kShortestInterval * (1 << std::min(++poll.throttlings, 5));
      return std::nullopt;
    }
    poll.iterator.clear();
    if (error.name == "ExpiredIteratorException") return std::nullopt;
    throw;
  }

  Page page{shard, {}, member(reply, "NextShardIterator").is_null()};
  for (const Value& record : aws::members(reply, "Records")) {
    std::optional<std::string> data = from_base64(to_text(member(record, "Data")));
    const Result<Moment> arrival = parse_epoch(to_text(member(record, "ApproximateArrivalTimestamp")), kNanosPerSecond);
    if (!data || !arrival || !arrival->instant())
      fail("Kinesis gives a record of {} that is not well formed", shard_id(shard));
    page.records.push_back({std::move(*data), to_text(member(record, "PartitionKey")),
                            to_text(member(record, "SequenceNumber")),
                            std::chrono::round<std::chrono::milliseconds>(*arrival->instant())});
  }
  const auto behind =
      std::chrono::milliseconds(parse_integer(to_text(member(reply, "MillisBehindLatest"))).value_or(0));
  if (!page.records.empty()) poll.place.last = page.records.back().sequence;
  std::erase_if(page.records,
                [&](const FetchedRecord& each) { return drops_as_misplaced(each.data, poll.listed, &reporter_); });
  poll.expected_bytes = std::min(2 * arena.bytes_held(), kLargestReply);
  poll.place.has_ended = page.ends_shard;
  poll.iterator = to_text(member(reply, "NextShardIterator"));
  poll.throttlings = 0;
  poll.due = asked_at + (behind > 0ms ? std::min(kShortestInterval, settings_.poll_interval) : settings_.poll_interval);
  return Fetched{std::move(page), behind, asked_at};
}

std::string Reader::iterator_for(uint32_t shard, const ShardPosition& place) {
  Arena arena;
  const std::string id = shard_id(shard);
  const std::string seconds = fmt::format("{:.3f}", static_cast<double>(epoch_millis(start_)) / 1000);
  const bool is_from_oldest = place.last.empty() && start_ == Instant::min();
  const Field from = is_from_oldest       ? Field{}
                     : place.last.empty() ? Field{"Timestamp", Value::numeral(seconds)}
                                          : Field{"StartingSequenceNumber", Value::text(place.last)};
  const char* type = is_from_oldest ? "TRIM_HORIZON" : place.last.empty() ? "AT_TIMESTAMP" : "AFTER_SEQUENCE_NUMBER";
  const Value reply = call(
      "GetShardIterator",
      {stream_field(settings_.stream), {"ShardId", Value::text(id)}, {"ShardIteratorType", Value::text(type)}, from},
      arena);
  return to_text(member(reply, "ShardIterator"));
}

/// With the lock held.
void Reader::hand_over(Fetched fetched) {
  Page& page = fetched.page;
  const auto is_failing = [](const auto& entry) { return entry.second.is_failing; };
  if (!is_listing_failing_ && std::ranges::none_of(polls_, is_failing)) fault_.reset();
  if (unfinished_) {
    Progress& progress = (*unfinished_)[page.shard];
    progress.behind = fetched.behind;
    if (page.records.empty() && fetched.behind == 0ms && !page.ends_shard) progress.empty_at = fetched.asked_at;
  }
  for (const FetchedRecord& record : page.records) queued_bytes_ += record.data.size() + sizeof record;
  if (!page.records.empty() || page.ends_shard) {
    pages_.push_back(std::move(page));
    if (waker_ != nullptr) waker_->wake();
  }
  changed_.notify_all();
}

void Reader::note_fault(const Error& error) {
  if (closing_) return;
  reporter_.count_event("kinesis_error", 1, [&] { return fmt::format("cannot read {}: {}", name_, error.what()); });
  const std::lock_guard lock(mutex_);
  fault_ = {.since = fault_ ? fault_->since : clock_.now(), .why = fmt::format("it cannot be read ({})", error.what())};
}

/// A field without a name is left out.
Value Reader::call(std::string_view operation, std::initializer_list<Field> request, Arena& arena) {
  std::vector<Field> fields(request);
  std::erase(fields, Field{});
  return client_.call(operation, Value::object(fields), arena, [this] { return closing_.load(); });
}

std::vector<ShardLag> Reader::lag(Instant now) const {
  std::vector<ShardLag> lags;
  const std::lock_guard lock(mutex_);
  for (const auto& [shard, progress] : unfinished_.value_or(std::map<uint32_t, Progress>())) {
    const auto page = std::ranges::find_if(
        pages_, [number = shard](const Page& each) { return each.shard == number && !each.records.empty(); });
    lags.push_back({shard, page != pages_.end() ? std::max(now - page->records.front().arrival, Duration::zero())
                                                : progress.behind});
  }
  return lags;
}

uint64_t Reader::unread() const {
  uint64_t count = 0;
  const std::lock_guard lock(mutex_);
  for (const Page& page : pages_) count += page.records.size();
  return count;
}

std::optional<Backlog> Reader::fault() const {
  const std::lock_guard lock(mutex_);
  return fault_;
}

}  // namespace lagline::kinesis
