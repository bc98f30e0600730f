#include "pipeline/buffer/buffer_queue.h"

#include <deque>

#include "formats/units.h"
#include "pipeline/buffer/set_aside_file.h"
#include "pipeline/context/component_registry.h"

namespace lagline {
namespace {

constexpr Metric kRecords{"lagline_buffer_records", "Records that wait in an output's buffer."};
constexpr Metric kBytes{"lagline_buffer_bytes", "Their size, as it counts towards total_limit_size."};
constexpr Metric kLimit{"lagline_buffer_limit_bytes", "The buffer's total_limit_size."};
constexpr Metric kOldest{"lagline_buffer_oldest_record_age_seconds", "How long the oldest of them has waited."};

// Each chunk takes memory however little it holds, so a buffer with this many is full.
constexpr int64_t kMaxChunks = 16384;
constexpr int64_t kMemoryOfAChunk = 1024;
constexpr uint64_t kMaxBytesRechunked = 8 << 20;
constexpr uint64_t kMaxBytesReplayed = 1 << 20;
constexpr Duration kLongestStepIgnored = std::chrono::seconds(1);

}  // namespace

BufferQueue::BufferQueue(const BufferOptions& options, StateOwner owner, const Setup& setup,
                         std::function<void()> on_work)
    : options_(options),
      claim_{std::move(owner), &setup.reporter()},
      clock_(setup.clock()),
      components_(setup.components()),
      reporter_(setup.reporter()),
      fragments_(options_),
      on_work_(std::move(on_work)),
      in_memory_(options_.in_memory()),
      index_(options_, fragments_) {
  setup.claim("the buffer " + name(), "give each its own @id");
  components_.buffer_queues.push_back(this);
  setup.metrics().add([this](MetricWriter& out) { collect(out); });
}

void BufferQueue::open(Store& store) {
  store_ = &store;
  log_.emplace(store, claim_.stored_as, *options_.total_limit_size);
  space_.emplace(store, log_->log(), reporter_.id(), [this] { flush_for_room(); });
  find_queues(components_.queues);

  load(*log_, index_);
  if (index_.records() > 0) {
    tags_.add_unknown();
    reporter_.log(LogLevel::Info, "{} records wait in {}/buffers/{}", index_.records(), store.root(), claim_.stored_as);
  }

  std::vector<uint64_t> to_rechunk;
  for (const auto& [number, chunk] : index_.chunks()) {
    if (!chunk.values) to_rechunk.push_back(number);
  }
  for (const uint64_t number : to_rechunk) rechunk(*log_, index_, number, {});
}

void BufferQueue::take_over_inherited() {
  for (const std::string& stored_as : claim_.to_merge) {
    Transaction changes;
    transfer_state(BufferLog::kStateSpace, stored_as, claim_.owner, changes);
    store_->submit(std::move(changes));
    merge(stored_as, {});
  }
  for (const auto& [stored_as, shares] : inherited_) merge(stored_as, shares);
}

void BufferQueue::load(BufferLog& log, ChunkIndex& index) {
  std::vector<Damage> damage;
  Transaction cursor;
  const uint64_t missing = log.load(index, clock_.now(), damage, cursor);
  store_->submit(std::move(cursor));
  reporter_.count_in(index.records() + missing);
  log.report_damage(damage, missing, reporter_);
}

void BufferQueue::merge(const std::string& stored_as, std::span<const Share> shares) {
  BufferLog& log = merging_.emplace_back(*store_, stored_as, *options_.total_limit_size);
  ChunkIndex index(options_, fragments_);
  load(log, index);
  while (!index.chunks().empty()) rechunk(log, index, index.chunks().begin()->first, shares);
  store_->commit();
  log.remove();
  merging_.pop_back();
}

/// Moves the records of a chunk from an earlier config into chunks of the present one, a part in each commit.
void BufferQueue::rechunk(BufferLog& log, ChunkIndex& index, uint64_t chunk_number, std::span<const Share> shares) {
  IndexedChunk& chunk = index.take(chunk_number);
  BufferLog::Reader reader(log);
  for (bool done = false; !done; store_->commit()) {
    // So that the records take up the disk twice only for a moment.
    if (store_->budget().is_short(kMaxBytesRechunked)) store_->expire();
    Transaction transaction;
    size_t count = 0;
    for (; count < chunk.fragments.size() && transaction.bytes() < kMaxBytesRechunked; ++count) {
      Batch batch("");
      const BufferLog::Reader::Contents found = reader.read(chunk.fragments[count], batch);
      add_again(batch, found, shares, transaction);
      log.report_damage(found.damage, chunk.fragments[count].records - found.intact(), reporter_);
    }
    done = count == chunk.fragments.size();
    const std::lock_guard lock(mutex_);
    log.remove_first_fragments(index, chunk, count, transaction);
    store_->submit(std::move(transaction));
  }
}

void BufferQueue::write(const Batch& batch, Transaction& transaction) {
  const uint64_t bytes = add_new(batch, transaction);
  transaction.need_room(*this, bytes);
  if (!in_memory_) transaction.need_room(*space_, bytes);
}

/// Batches that are on their way meanwhile go in above the limit. The memory limit bounds those.
bool BufferQueue::offer(const Batch& batch, Transaction& transaction) {
  if (options_.overflow_action != BufferOptions::Overflow::ThrowException) {
    write(batch, transaction);
    return true;
  }
  if (room() <= 0 || !(in_memory_ || space_->takes(1))) return false;
  add_new(batch, transaction);
  return true;
}

void BufferQueue::find_queues(std::vector<BoundedQueue*>& queues) {
  queues.push_back(this);
  if (!in_memory_) queues.push_back(&*space_);
}

uint64_t BufferQueue::add_new(const Batch& batch, Transaction& transaction) {
  const uint64_t bytes = add(batch, ids_.next(batch.records.size()), clock_.now(), in_memory_, transaction);
  transaction.after_commit([this, bytes] {
    const std::lock_guard lock(mutex_);
    totals_.emit_size += bytes;
  });
  return bytes;
}

/// They go to disk, also in a memory buffer.
void BufferQueue::add_again(const Batch& batch, const BufferLog::Reader::Contents& contents,
                            std::span<const Share> shares, Transaction& transaction) {
  const auto share = std::ranges::find_if(shares, [&](const Share& each) { return each.pattern.matches(batch.tag); });
  BufferQueue& queue = share != shares.end() ? *share->queue : *this;
  if (&queue != this) {
    reporter_.count_out(contents.intact());
    queue.reporter_.count_in(contents.intact());
  }
  queue.add(batch, contents.ids, contents.entered, false, transaction);
}

uint64_t BufferQueue::room_for_replay() {
  const uint64_t limit = options_.total_limit_size->bytes;
  const uint64_t part = std::clamp<uint64_t>(limit / 4, 1, kMaxBytesReplayed);
  if (!space_->takes(part)) space_->make_room(part);
  const BufferFigures held = figures();
  const uint64_t bytes = held.stage_bytes + held.queue_bytes + part;
  const bool leaves_half = bytes <= limit / 2 && held.stage_length + held.queue_length < kMaxChunks / 2;
  const bool may_add = leaves_half || (bytes <= limit && takes(part) && replay_figures().waiting == 0);
  return may_add && space_->takes(part) ? part : 0;
}

void BufferQueue::add_replayed(const Batch& batch, std::span<const RecordId> ids, ChunkOrigin origin,
                               Transaction& transaction) {
  transaction.after_commit([this, count = ids.size()] {
    reporter_.count_in(count);
    reporter_.count_event("replayed", count);
  });
  reporter_.tap_point().show(batch);
  add(batch, ids, clock_.now(), false, transaction, origin);
}

ReplayFigures BufferQueue::replay_figures() const {
  const std::lock_guard lock(mutex_);
  ReplayFigures figures = replayed_;
  for (const auto& [number, chunk] : index_.chunks()) figures.waiting += chunk.is_replayed() ? chunk.records : 0;
  return figures;
}

std::string BufferQueue::set_aside_folder() const {
  return fmt::format("{}/{}/{}", store_->root(), kSetAsideFolder, claim_.stored_as);
}

uint64_t BufferQueue::add(const Batch& batch, std::span<const RecordId> ids, Instant entered, bool in_memory,
                          Transaction& transaction, ChunkOrigin origin) {
  // A batch may have a fragment for each record, so little is kept of each until the commit.
  struct Added {
    FragmentHeader head;
    uint32_t records;
    std::shared_ptr<Frame> in_memory;
  };
  std::deque<Added> added;
  uint64_t weight = 0;
  fragments_.cut(batch, ids, entered, in_memory, origin, [&](FragmentHeader head, Frame frame) {
    weight += head.weight;
    added.push_back({std::move(head), frame.count()});
    transaction.hold_memory(kMemoryOfAChunk + (in_memory ? frame.size() : 0));
    if (in_memory) {
      added.back().in_memory = std::make_shared<Frame>(std::move(frame));
    } else {
      log_->append(std::move(frame), transaction);
    }
  });
  transaction.after_commit([this, added = std::move(added), tag = TagSet::hash_of(batch.tag)] {
    for (const Added& each : added) {
      ChunkFragment fragment{.records = each.records, .in_memory = each.in_memory};
      fragment.take_figures_of(each.head);
      accept(each.head, std::move(fragment), tag);
    }
  });
  return weight;
}

void BufferQueue::accept(const FragmentHeader& head, ChunkFragment fragment, size_t tag_hash) {
  const std::lock_guard lock(mutex_);
  if (index_.chunks().empty()) tags_ = {};
  tags_.add(tag_hash);
  const uint64_t limit = options_.total_limit_size->bytes;
  const bool drops = options_.overflow_action == BufferOptions::Overflow::DropOldestChunk && is_flushing_;
  while (drops && index_.bytes() + fragment.weight > limit && index_.has_queued()) {
    IndexedChunk& oldest = *index_.take();
    remove_locked(oldest, {{}, oldest.records, "overflow"}, {});
  }
  latest_entry_ = std::max(latest_entry_, head.entered);
  if (!fragment.in_memory) log_->place(fragment);
  const uint64_t weight = fragment.weight;
  bool has_work = index_.add(head, std::move(fragment));
  // It is as good as full if another such fragment would not fit.
  if (index_.bytes() + weight > limit) {
    index_.queue_all();
    has_work = true;
  }
  if (has_work) on_work_();
}

int64_t BufferQueue::room() const {
  const std::lock_guard lock(mutex_);
  const auto limit = static_cast<int64_t>(std::min<uint64_t>(options_.total_limit_size->bytes, kUnlimited));
  const bool drops = options_.overflow_action == BufferOptions::Overflow::DropOldestChunk;
  const int64_t bytes = drops ? kUnlimited : limit - static_cast<int64_t>(index_.bytes() + admitted_);
  const int64_t surplus_chunks = std::ssize(index_.chunks()) - kMaxChunks;
  return surplus_chunks > 0 ? std::min(bytes, -surplus_chunks * kMemoryOfAChunk) : bytes;
}

bool BufferQueue::is_empty() const {
  const std::lock_guard lock(mutex_);
  return index_.chunks().empty() && admitted_ == 0;
}

void BufferQueue::make_room(uint64_t bytes) {
  // Only what is committed can be sent. The committer reports a failure, and tries again.
  if (admitted_ > 0) attempt([&] { store_->commit(); });
  if (takes(bytes)) return;
  if (!is_full_.exchange(true)) {
    const BufferFigures held = figures();
    reporter_.count_event("buffer_full", 1, [&] {
      return fmt::format("the buffer is full at {} in {} chunks, so its sources wait",
                         describe_size(held.stage_bytes + held.queue_bytes), held.stage_length + held.queue_length);
    });
  }
  flush_for_room();
}

void BufferQueue::flush_for_room() {
  const std::lock_guard lock(mutex_);
  if (unsendable_) fail("the buffer of {} is full, and cannot be sent: {}", reporter_.id(), *unsendable_);
  if (!index_.has_staged()) return;
  index_.queue_all();
  on_work_();
}

void BufferQueue::wait_for_room() {
  std::unique_lock lock(mutex_);
  chunk_left_.wait_for(lock, kPollInterval);
}

void BufferQueue::reserve(uint64_t bytes, Transaction& transaction) {
  is_full_ = false;
  admitted_ += bytes;
  transaction.after_commit([this, bytes] { admitted_ -= bytes; });
}

void BufferQueue::queue_due() {
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  // If the clock was set back, waits that were meant to be short would now be long.
  const bool was_set_back = now < std::exchange(last_look_, now) - kLongestStepIgnored;
  if (was_set_back && options_.flush_mode == BufferOptions::FlushMode::Interval) index_.queue_all();
  // Records that came while the clock was ahead have time slots that are far away.
  if (latest_entry_ > now + kLongestStepIgnored) index_.queue_entered_after(latest_entry_ = now);
  index_.queue_due(now, *options_.queued_chunks_limit_size);
}

void BufferQueue::queue_all() {
  const std::lock_guard lock(mutex_);
  index_.queue_all();
}

Instant BufferQueue::next_due() const {
  const std::lock_guard lock(mutex_);
  return index_.has_queued() ? Instant::min() : index_.next_due();
}

IndexedChunk* BufferQueue::take() {
  const std::lock_guard lock(mutex_);
  return index_.take();
}

void BufferQueue::put_back(IndexedChunk& chunk) {
  const std::lock_guard lock(mutex_);
  index_.put_back(chunk);
}

bool BufferQueue::postpone(IndexedChunk& chunk) {
  const std::lock_guard lock(mutex_);
  index_.put_back(chunk);
  index_.queue_due(clock_.now());
  index_.postpone(chunk);
  return index_.has_unpostponed();
}

void BufferQueue::remove(IndexedChunk& chunk, ChunkSender::Delivered outcome, std::function<void()> after_commit) {
  const std::lock_guard lock(mutex_);
  remove_locked(chunk, std::move(outcome), std::move(after_commit));
}

void BufferQueue::remove_locked(IndexedChunk& chunk, ChunkSender::Delivered outcome,
                                std::function<void()> after_commit) {
  Transaction transaction = std::move(outcome.transaction);
  const auto leave = [this, &chunk, dropped = outcome.dropped, reason = outcome.dropped_as] {
    const uint64_t discarded = std::min(chunk.discarded, chunk.records - dropped);
    reporter_.count_out(chunk.records - dropped - discarded);
    reporter_.count_dropped("rejected_by_destination", discarded, [&] {
      return fmt::format("{} records were not delivered: rejected_by_destination", discarded);
    });
    if (dropped < chunk.records) last_left_ = clock_.now();
    reporter_.count_dropped(reason, dropped,
                            [&] { return fmt::format("{} records were not delivered: {}", dropped, reason); });
    if (chunk.is_replayed()) replayed_.add(chunk, dropped, reason, discarded);
    index_.remove(chunk);
    chunk_left_.notify_all();
  };
  const bool is_delivered_by_commit = transaction.stores_anything();
  if (chunk.on_disk()) {
    log_->save(index_, transaction);
    log_->forget(chunk, transaction);
    if (!is_delivered_by_commit) log_->note_sent(chunk.fragments);
  }
  if (is_delivered_by_commit) {
    transaction.after_commit([this, leave] {
      const std::lock_guard lock(mutex_);
      leave();
    });
    transaction.after_commit(std::move(after_commit));
  } else {
    leave();
  }
  store_->submit(std::move(transaction));
}

void BufferQueue::note_damage(IndexedChunk& chunk, size_t fragment, const BufferLog::Reader::Contents& left) {
  const std::lock_guard lock(mutex_);
  log_->report_damage(left.damage, chunk.fragments[fragment].records, reporter_);
  if (chunk.is_replayed()) replayed_.dropped["damaged"] += chunk.fragments[fragment].records;
  index_.empty_fragment(chunk, fragment);
}

void BufferQueue::save_note(IndexedChunk& chunk, std::string note) {
  {
    const std::lock_guard lock(mutex_);
    index_.set_note(chunk.number, std::move(note));
  }
  if (chunk.on_disk()) commit_cursor();
}

/// The committer reports a failure, and tries again.
void BufferQueue::commit_cursor() {
  {
    const std::lock_guard lock(mutex_);
    Transaction transaction;
    log_->save(index_, transaction);
    store_->submit(std::move(transaction));
  }
  attempt([&] { store_->commit(); });
}

void BufferQueue::give_up_queued(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  index_.queue_due(clock_.now());
  index_.give_up_queue(reason);
}

void BufferQueue::set_unsendable(std::optional<std::string> reason) {
  const std::lock_guard lock(mutex_);
  unsendable_ = std::move(reason);
}

/// Stores a chunk that was in memory, and lets go of its fragments. A note is true only of the very same records.
void BufferQueue::add_to_disk(IndexedChunk& chunk, Transaction& transaction) {
  if (!chunk.note.empty()) transaction.after_commit([this] { queue_all(); });
  BufferLog::Reader reader(*log_);
  for (ChunkFragment& fragment : chunk.fragments) {
    Batch batch("");
    const BufferLog::Reader::Contents contents = reader.read(fragment, batch);
    add_again(batch, contents, {}, transaction);
    fragment.in_memory = nullptr;
  }
  if (chunk.note.empty()) return;
  transaction.after_commit([this, records = chunk.records, note = chunk.note] {
    const std::lock_guard lock(mutex_);
    index_.queue_all();
    const IndexedChunk& newest = index_.chunks().rbegin()->second;
    if (newest.records == records) index_.set_note(newest.number, note);
  });
}

void BufferQueue::move_to_disk() {
  in_memory_ = false;
  is_flushing_ = false;
  std::vector<IndexedChunk> kept;
  {
    const std::lock_guard lock(mutex_);
    index_.queue_all();
    std::vector<IndexedChunk*> on_disk;
    while (IndexedChunk* chunk = index_.take()) {
      if (chunk->on_disk()) {
        on_disk.push_back(chunk);
        continue;
      }
      kept.push_back({.fragments = chunk->fragments, .records = chunk->records, .note = chunk->note});
      index_.remove(*chunk);
    }
    for (IndexedChunk* chunk : on_disk) index_.put_back(*chunk);
  }
  if (kept.empty()) return;

  Transaction transaction;
  uint64_t records = 0;
  for (IndexedChunk& chunk : kept) {
    records += chunk.records;
    add_to_disk(chunk, transaction);
  }
  store_->submit(std::move(transaction));
  try {
    store_->commit();
    commit_cursor();
    reporter_.log(LogLevel::Warn, "{} unsent records of the memory buffer are kept on disk for the next run", records);
  } catch (const Error& error) {
    reporter_.count_dropped("lost_at_shutdown", records, [&] {
      return fmt::format("{} unsent records of the memory buffer are lost: {}", records, error.what());
    });
  }
}

std::optional<Backlog> BufferQueue::backlog() const {
  const std::lock_guard lock(mutex_);
  if (index_.chunks().empty()) return std::nullopt;
  const IndexedChunk& oldest = index_.chunks().begin()->second;
  return Backlog{.place = "buffer of " + reporter_.id(),
                 .records = index_.records(),
                 .bytes = index_.bytes(),
                 .since = oldest.since,
                 .last_left = last_left_,
                 .why = why_waiting(oldest),
                 .tags = tags_};
}

std::string BufferQueue::why_waiting(const IndexedChunk& chunk) const {
  if (chunk.state == IndexedChunk::State::Taken) return "its send has not finished";
  if (chunk.state == IndexedChunk::State::Queued || chunk.due <= last_look_) return "other chunks are being sent first";
  if (options_.flush_mode == BufferOptions::FlushMode::Interval) {
    return "it waits for its flush_interval of " + describe_duration(options_.flush_interval);
  }
  if (!options_.keys.timekey) return "it waits for its chunk to fill, with flush_mode lazy";
  return fmt::format("it waits for the end of its timekey of {} and its timekey_wait of {}",
                     describe_duration(*options_.timekey), describe_duration(options_.timekey_wait));
}

BufferFigures BufferQueue::figures() const {
  const std::lock_guard lock(mutex_);
  BufferFigures figures = totals_;
  index_.describe(figures);
  return figures;
}

Instant BufferQueue::earliest_due() const {
  const std::lock_guard lock(mutex_);
  return index_.earliest_due();
}

Instant BufferQueue::earliest_waiting() const {
  const std::lock_guard lock(mutex_);
  return index_.earliest_waiting();
}

void BufferQueue::collect(MetricWriter& out) const {
  const Labels labels = reporter_.labels();
  const Instant now = clock_.now();
  const Backlog waiting = backlog().value_or(Backlog{.since = now});
  out.gauge(kRecords, labels, static_cast<double>(waiting.records));
  out.gauge(kBytes, labels, static_cast<double>(waiting.bytes));
  out.gauge(kLimit, labels, static_cast<double>(options_.total_limit_size->bytes));
  out.gauge(kOldest, labels, to_seconds(now - std::min(waiting.since, now)));
}

}  // namespace lagline
