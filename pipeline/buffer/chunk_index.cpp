#include "pipeline/buffer/chunk_index.h"

namespace lagline {
namespace {

using State = IndexedChunk::State;

Instant later_by(Instant time, Duration span) { return time > Instant::max() - span ? Instant::max() : time + span; }

}  // namespace

bool ChunkIndex::add(const FragmentHeader& head, ChunkFragment fragment) {
  latest_time_ = head.entered;
  const uint64_t most_bytes = options_.chunk_limit_size->bytes;
  const auto most_records = static_cast<uint64_t>(*options_.chunk_limit_records);
  const auto staged = staged_.find(head.key);
  IndexedChunk* chunk = staged != staged_.end() ? staged->second : nullptr;
  const bool fits = chunk != nullptr && chunk->bytes + fragment.weight <= most_bytes &&
                    chunk->records + fragment.records <= most_records && chunk->on_disk() == !fragment.in_memory;
  if (!fits) {
    if (chunk != nullptr) queue(*chunk);
    chunk = &stage(next_number_, head);
  }
  append(*chunk, std::move(fragment));
  const double filled = static_cast<double>(chunk->bytes) / static_cast<double>(most_bytes);
  const bool is_full = filled >= options_.chunk_full_threshold || chunk->records >= most_records;
  if (is_full) queue(*chunk);
  return is_full || !fits;
}

void ChunkIndex::restore(uint64_t number, const FragmentHeader& first, std::vector<ChunkFragment> fragments,
                         bool staged, std::string note) {
  if (const auto earlier = staged_.find(first.key); earlier != staged_.end()) queue(*earlier->second);
  IndexedChunk& chunk = stage(number, first);
  for (ChunkFragment& fragment : fragments) append(chunk, std::move(fragment));
  chunk.note = std::move(note);
  if (!staged) queue(chunk);
}

IndexedChunk& ChunkIndex::stage(uint64_t number, const FragmentHeader& head) {
  next_number_ = number + 1;
  IndexedChunk& chunk = chunks_[number];
  chunk = {
      .number = number, .turn = number, .key = head.key, .values = fragments_.decode(head.key), .since = head.entered};
  chunk.origin = fragments_.origin_of(head.key).value_or(ChunkOrigin::Source);
  chunk.due = due_time(chunk);
  staged_[chunk.key] = &chunk;
  due_.emplace(chunk.due, number);
  return chunk;
}

void ChunkIndex::append(IndexedChunk& chunk, ChunkFragment fragment) {
  chunk.records += fragment.records;
  chunk.bytes += fragment.weight;
  records_ += fragment.records;
  bytes_ += fragment.weight;
  latest_time_ = fragment.entered;
  chunk.earliest_waiting = std::min(chunk.earliest_waiting, fragment.earliest_waiting);
  chunk.fragments.push_back(std::move(fragment));
  changed_.insert(chunk.number);
}

Instant ChunkIndex::due_time(const IndexedChunk& chunk) const {
  using Mode = BufferOptions::FlushMode;
  if (options_.flush_mode == Mode::Immediate || chunk.is_replayed()) return Instant::min();
  Instant due = options_.flush_mode == Mode::Interval ? later_by(chunk.since, options_.flush_interval) : Instant::max();
  if (!chunk.values || !chunk.values->slot) return due;
  if (const Result<Instant> end = Moment{*chunk.values->slot + *options_.keys.timekey}.instant()) {
    due = std::min(due, later_by(*end, options_.timekey_wait));
  }
  return due;
}

void ChunkIndex::queue(IndexedChunk& chunk) {
  staged_.erase(chunk.key);
  due_.erase({chunk.due, chunk.number});
  chunk.queued_at = latest_time_;
  changed_.insert(chunk.number);
  put_back(chunk);
}

void ChunkIndex::queue_due(Instant now, size_t limit) {
  if (now != Instant::max()) latest_time_ = now;
  while (!due_.empty() && next_due() <= now && queue_.size() < limit) queue(chunks_.at(due_.begin()->second));
}

void ChunkIndex::queue_entered_after(Instant time) {
  for (auto& [number, chunk] : chunks_) {
    if (chunk.since <= time) continue;
    if (chunk.state == State::Staged) queue(chunk);
    chunk.since = time;
  }
}

IndexedChunk* ChunkIndex::take() { return queue_.empty() ? nullptr : &take(queue_.begin()->second); }

IndexedChunk& ChunkIndex::take(uint64_t number) {
  IndexedChunk& chunk = chunks_.at(number);
  if (chunk.state == State::Staged) queue(chunk);
  queue_.erase(chunk.turn);
  chunk.state = State::Taken;
  return chunk;
}

void ChunkIndex::put_back(IndexedChunk& chunk) {
  chunk.state = State::Queued;
  queue_[chunk.turn] = chunk.number;
}

void ChunkIndex::postpone(IndexedChunk& chunk) {
  queue_.erase(std::exchange(chunk.turn, next_postponed_turn_++));
  put_back(chunk);
}

void ChunkIndex::give_up_queue(std::string_view reason) {
  for (const auto& [turn, number] : queue_) chunks_.at(number).given_up = reason;
}

void ChunkIndex::remove_first_fragments(IndexedChunk& chunk, size_t count) {
  const auto start = chunk.fragments.begin();
  for (const ChunkFragment& fragment : std::span(start, count)) {
    chunk.records -= fragment.records;
    chunk.bytes -= fragment.weight;
    records_ -= fragment.records;
    bytes_ -= fragment.weight;
  }
  chunk.fragments.erase(start, start + static_cast<ptrdiff_t>(count));
  changed_.insert(chunk.number);
}

void ChunkIndex::empty_fragment(IndexedChunk& chunk, size_t fragment) {
  const uint32_t lost = std::exchange(chunk.fragments[fragment].records, 0);
  chunk.records -= lost;
  records_ -= lost;
}

void ChunkIndex::set_note(uint64_t number, std::string note) {
  chunks_.at(number).note = std::move(note);
  changed_.insert(number);
}

void ChunkIndex::remove(const IndexedChunk& chunk) {
  const uint64_t number = chunk.number;
  records_ -= chunk.records;
  bytes_ -= chunk.bytes;
  changed_.erase(number);
  chunks_.erase(number);
}

std::vector<const IndexedChunk*> ChunkIndex::take_changed() {
  std::vector<const IndexedChunk*> changed;
  for (const uint64_t number : std::exchange(changed_, {})) {
    if (const IndexedChunk& chunk = chunks_.at(number); chunk.on_disk()) changed.push_back(&chunk);
  }
  return changed;
}

Instant ChunkIndex::earliest_due() const {
  // A full chunk does not wait for a time slot that may be hours away.
  const bool has_interval = options_.flush_mode == BufferOptions::FlushMode::Interval;
  Instant earliest = Instant::max();
  for (const auto& [number, chunk] : chunks_) {
    const Instant due = chunk.state == State::Staged || has_interval ? chunk.due : std::min(chunk.due, chunk.queued_at);
    earliest = std::min(earliest, std::max({due, chunk.since, Instant()}));
  }
  return earliest;
}

Instant ChunkIndex::earliest_waiting() const {
  Instant earliest = Instant::max();
  for (const auto& [number, chunk] : chunks_) earliest = std::min(earliest, chunk.earliest_waiting);
  return earliest;
}

void ChunkIndex::describe(BufferFigures& figures) const {
  std::set<int64_t> slots;
  for (const auto& [number, chunk] : chunks_) {
    if (chunk.state == State::Staged) figures.stage_bytes += chunk.bytes;
    if (chunk.values && chunk.values->slot) slots.insert(*chunk.values->slot);
  }
  figures.records = records_;
  figures.stage_length = staged_.size();
  figures.queue_length = chunks_.size() - staged_.size();
  figures.queue_bytes = bytes_ - figures.stage_bytes;
  figures.timekeys.assign(slots.begin(), slots.end());
  const double filled = static_cast<double>(bytes_) / static_cast<double>(options_.total_limit_size->bytes);
  figures.available_percent = 100 * std::max(0.0, 1 - filled);
}

}  // namespace lagline
