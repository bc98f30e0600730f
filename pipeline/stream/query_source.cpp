#include "pipeline/stream/query_source.h"

#include <algorithm>

#include "formats/packed.h"
#include "formats/text.h"
#include "pipeline/os/waker.h"
#include "pipeline/storage/store.h"
#include "pipeline/stream/state_limit.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxRowBytes = 2 << 20;
constexpr size_t kSmallState = 32 << 10;
// Steps can be taken again only while the stream retains their records.
constexpr Duration kOldestSnapshot = 1min;
constexpr Duration kLongestCommit = 500ms;
// It stands where format version 1 has the query's time, which is never negative.
constexpr int64_t kSnapshotVersion2 = -2;

constexpr Metric kRows{"lagline_query_rows_total", "Rows that a query has handed on."};

std::string encode_rows(const Batch& batch) {
  ByteWriter out;
  out.text(batch.tag);
  for (const Record& record : batch.records) {
    out.signed_varint(epoch_nanos(record.time));
    pack(out, record.object());
  }
  return out.str();
}

Batch decode_rows(std::string_view bytes) {
  ByteReader in(bytes);
  Batch batch{std::string(in.text())};
  while (!in.at_end()) {
    const Instant time = instant_from_nanos(in.signed_varint());
    const Value row = unpack(in, batch.arena());
    if (!row.is_object()) ByteReader::malformed();
    batch.add_copy(time, row);
  }
  return batch;
}

}  // namespace

void QuerySource::define(std::unique_ptr<Query> query, const Setup& setup, std::string_view identity,
                         std::string_view definition) {
  query_ = std::move(query);
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  consumer_.configure_as(setup, identity, definition);
  setup.metrics().add([this](MetricWriter& out) { out.counter(kRows, reporter_->labels(), rows_handed_on_); });
}

const TransactionalQuery& QuerySource::write_in_transactions(const TransactionalStream& destination) {
  if (!transactional_) transactional_.emplace(*query_, consumer_, destination, *clock_, *reporter_);
  transactional_->check_destination(destination);
  if (const std::optional<std::string> why = query_->why_never_empty())
    fail("exactly_once cannot hold for {}, since {}", printable(reporter_->id()), *why);
  return *transactional_;
}

void QuerySource::start_in_transactions() {
  consumer_.open(std::nullopt, query_->fields(), *emitter_);
  Transaction changes;
  // By this entry a consumer without an @id keeps its group when it is renamed.
  changes.put(consumer_.key(), snapshot({}));
  // Rows that a run without transactions has left. The group's offsets are still before their records.
  for (const auto& left : emitter_->store().get_all(outbox_prefix())) changes.erase(outbox_prefix() + left.first);
  emitter_->save(std::move(changes));
  transactional_->start(*emitter_, [this](Batch rows) {
    rows_handed_on_ += rows.records.size();
    emitter_->emit(std::move(rows));
  });
}

void QuerySource::start(Emitter& emitter) {
  emitter_ = &emitter;
  if (transactional_) return start_in_transactions();
  // In a group, another daemon may have taken over meanwhile what the open windows held.
  const std::optional<std::string> saved = is_in_a_group() ? std::nullopt : emitter.store().get(consumer_.key());
  time_.emplace(*clock_, *reporter_);
  StepLog::Saved since = steps_.open(emitter.store(), "steps/" + consumer_.key() + '\0');
  consumer_.open(saved ? std::optional(restore(*saved, std::move(since))) : std::nullopt, query_->fields(), emitter);
  for (const auto& [number, rows] : emitter.store().get_all(outbox_prefix())) {
    Transaction delivered;
    delivered.erase(outbox_prefix() + number);
    hand_on(decode_rows(rows), std::move(delivered));
  }
  if (!recovery_) return checkpoint(Saving::Snapshot);
  // A rebuild can take long, and so is left to the query's own thread.
  recovery_->history ? emitter.flush() : recover();
}

Duration QuerySource::poll() {
  if (transactional_)
    return step_unless_halted() ? kPollAgain : halted_ ? kSleepUntilWoken : transactional_->time_to_sleep();
  try {
    if (recovery_ && recovery_->history) return step_unless_halted() ? kPollAgain : kSleepUntilWoken;
  } catch (const Error& error) {
    reporter_->count_event("rebuild_failed", 1, [&] { return fmt::format("{}; trying again", error.what()); });
    return QueryClock::kLongestSleep;
  }
  if (recovery_) step_unless_halted();
  if (committing_ && committed_) hand_on_rows();
  const bool paused = committing_ && outbox_is_full();
  const bool busy = !paused && step_unless_halted();
  if (paused || halted_) return kSleepUntilWoken;
  if (!committing_ && time_to_checkpoint(!busy) <= 0s) checkpoint(usual_saving());
  if (busy) return kPollAgain;
  const std::optional<Instant> deadline = query_->next_deadline();
  const Duration to_deadline = deadline ? time_->time_until(*deadline) : Duration::max();
  const Duration sleep = committing_ ? to_deadline : std::min(to_deadline, time_to_checkpoint(true));
  return std::clamp<Duration>(sleep, 1us, QueryClock::kLongestSleep);
}

void QuerySource::drain() {
  if (transactional_ && !halted_) return transactional_->drain();
  for (await_checkpoint(); step_unless_halted() || (!halted_ && consumer_.await_more(*emitter_)); await_checkpoint()) {
    if (emitter_->stopping()) return;
    if (!recovery_ && !committing_ && time_to_checkpoint(false) <= 0s) checkpoint(usual_saving());
  }
  if (emitter_->stopping()) return;
  if (halted_) throw Error(why_halted_);
  query_->finish(outbox_);
  checkpoint(Saving::Snapshot);
  await_checkpoint();
}

void QuerySource::stop() {
  if (transactional_) {
    transactional_->stop();
    return consumer_.close();
  }
  await_checkpoint();
  // A halted query stopped in the middle of a row, so the next run must start from the last checkpoint.
  if (!halted_ && !recovery_) checkpoint(Saving::Snapshot);
  await_checkpoint();
  emitter_->sync();
  consumer_.close();
}

std::optional<Backlog> QuerySource::backlog(Instant now) const {
  std::optional<Backlog> waiting = transactional_ ? transactional_->backlog(now) : consumer_.backlog(now);
  if (waiting && halted_) {
    waiting->why = fmt::format("the query has halted ({})", why_halted_);
    waiting->failing = true;
  }
  return waiting;
}

bool QuerySource::step_unless_halted() {
  try {
    if (halted_) return false;
    if (transactional_) return transactional_->step();
    if (!recovery_) return step();
    recover();
    return true;
  } catch (const StateLimitReached& error) {
    why_halted_ = error.what();
    halted_ = true;
    reporter_->count_event("halted", 1);
    reporter_->log(LogLevel::Error, "the query has halted, and its records wait in the stream: {}", why_halted_);
    return false;
  }
}

bool QuerySource::outbox_is_full() const {
  size_t row_bytes = 0;
  for (const Batch& batch : outbox_.batches) row_bytes += batch.arena().bytes_held();
  return row_bytes > kMaxRowBytes;
}

bool QuerySource::step() {
  arena_.clear();
  records_.clear();
  std::string position = consumer_.position();
  consumer_.read_step(arena_, records_);
  unsaved_ |= !records_.empty();

  outbox_.commit_is_overdue = committing_ && !committed_ && clock_->uptime() - saved_at_ > kLongestCommit;
  outbox_.earlier_rows_are_committed = !committing_ && outbox_.batches.empty();
  follow_clock();
  take_records(std::move(position), time_->now(), outbox_);
  if (std::exchange(outbox_.wants_checkpoint, false)) unsaved_ = true;
  for (Batch& rows : std::exchange(outbox_.uncommitted, {})) hand_on(std::move(rows), {});
  if (records_.empty()) return false;
  size_t bytes = 0;
  for (const StreamRecord& record : records_) bytes += record.stored_size;
  steps_.add({time_->now(), records_.size(), consumer_.position()}, bytes);
  return true;
}

void QuerySource::follow_clock() {
  const std::optional<Instant> went_back_from = time_->follow(query_->shortest_window());
  if (!went_back_from) return;
  query_->rewind(*went_back_from, time_->now(), outbox_);
  marks_.rewind(*went_back_from, time_->now());
  has_rewound_ = unsaved_ = true;
}

void QuerySource::take_records(std::string position_before, Instant now, Outbox& out) {
  query_->advance(now, out);
  if (records_.empty()) return;
  const Query::History history = query_->history();
  marks_.forget_before(history.since);
  marks_.add(now, std::move(position_before), history.window_starts);
  process_and_count(*query_, records_, now, out, *reporter_);
}

/// Does a part of it, and in the end saves the outcome.
void QuerySource::recover() {
  if (std::optional<HistoryReader>& history = recovery_->history) {
    Outbox emitted_before;
    const auto take = [&](std::span<const StreamRecord> records, Instant read_at) {
      query_->advance(read_at, emitted_before);
      query_->process(records, read_at, emitted_before);
    };
    if (history->read([&] { return emitter_->stopping(); }, take)) return;
    query_->advance(recovery_->snapshot_time, emitted_before);
    history.reset();
    return query_->end_rebuild();
  }
  replay(recovery_->steps);
  query_->resume(recovery_->last_time(), outbox_);
  recovery_.reset();
  checkpoint(Saving::Snapshot);
}

/// The rows of these steps were committed with them, so they are not wanted again.
void QuerySource::replay(std::span<const StepLog::Step> steps) {
  for (const StepLog::Step& step : steps) {
    arena_.clear();
    records_.clear();
    std::string position = consumer_.position();
    while (records_.size() < step.records && consumer_.read(arena_, records_)) {
    }
    // A disk that fails for now has not lost the records.
    if (records_.size() < step.records) consumer_.await_more(*emitter_);
    const bool as_before = consumer_.position() == step.position;
    Outbox emitted_before;
    take_records(std::move(position), step.time, as_before ? emitted_before : outbox_);
    if (as_before) continue;
    return reporter_->log(LogLevel::Warn,
                          "records that the query had read before it stopped are gone; some rows may come again");
  }
}

/// Rows go out as soon as the reader has caught up. Under load they wait a little, to share a sync.
Duration QuerySource::time_to_checkpoint(bool caught_up) const {
  const auto time_until = [now = clock_->uptime()](Duration since, Duration interval) {
    return since + interval - now;
  };
  if (outbox_.batches.empty() && unsaved_) return time_until(saved_at_, 1s);
  if (outbox_.batches.empty())
    return steps_.replay_size() > 0 ? time_until(snapshot_at_, kOldestSnapshot) : Duration::max();
  return caught_up || outbox_is_full() ? 0s : time_until(saved_at_, 50ms);
}

/// A snapshot is due once the records since the last one weigh as much as it did, so each record pays a fixed share.
QuerySource::Saving QuerySource::usual_saving() const {
  if (has_rewound_ || consumer_.stream().resuming() != Stream::Resuming::Exactly) return Saving::Snapshot;
  const bool is_old = clock_->uptime() - snapshot_at_ >= kOldestSnapshot;
  return is_old || snapshot_size_ <= kSmallState + steps_.replay_size() ? Saving::Snapshot : Saving::Steps;
}

void QuerySource::checkpoint(Saving saving) {
  const Query::History history = query_->history();
  marks_.forget_before(is_in_a_group() ? query_->oldest_open() : history.since);
  saved_at_ = clock_->uptime();
  unsaved_ = false;
  Transaction transaction;
  if (saving == Saving::Snapshot) {
    std::string state = snapshot(history);
    finished_position_ = marks_.all().empty() ? consumer_.position() : marks_.all().front().position;
    has_rewound_ = false;
    snapshot_at_ = saved_at_;
    snapshot_size_ = state.size();
    transaction.put(consumer_.key(), std::move(state));
    steps_.clear(transaction);
    if (!is_in_a_group()) consumer_.acknowledge(consumer_.position(), transaction);
  } else {
    steps_.add({time_->now(), 0, consumer_.position()}, 0);
    steps_.save(transaction, progress());
  }
  for (size_t i = 0; i < outbox_.batches.size(); ++i) transaction.put(outbox_key(i), encode_rows(outbox_.batches[i]));
  rows_in_commit_ = std::exchange(outbox_.batches, {});
  committing_ = true;
  committed_ = false;
  transaction.after_commit([this] {
    committed_ = true;
    emitter_->waker().wake();
  });
  emitter_->save(std::move(transaction));
  emitter_->flush();
}

std::string QuerySource::snapshot(const Query::History& history) {
  ByteWriter out;
  out.text(consumer_.position());
  if (is_in_a_group()) return out.str();
  out.signed_varint(kSnapshotVersion2);
  out.signed_varint(epoch_nanos(time_->now()));
  ByteWriter clock;
  time_->save(clock);
  out.text(clock.view());
  marks_.save(out, history.window_starts);
  query_->save(out);
  return out.str();
}

std::string QuerySource::progress() {
  ByteWriter of_query;
  query_->save_progress(of_query);
  ByteWriter out;
  out.text(of_query.view());
  time_->save(out);
  return out.str();
}

void QuerySource::await_checkpoint() {
  if (!committing_) return;
  emitter_->sync();
  hand_on_rows();
}

void QuerySource::hand_on(Batch rows, Transaction delivered) {
  rows_handed_on_ += rows.records.size();
  emitter_->emit_at_once(std::move(rows), std::move(delivered));
}

void QuerySource::hand_on_rows() {
  committing_ = false;
  for (size_t i = 0; i < rows_in_commit_.size(); ++i) {
    Transaction delivered;
    delivered.erase(outbox_key(i));
    hand_on(std::move(rows_in_commit_[i]), std::move(delivered));
  }
  rows_in_commit_.clear();
  if (is_in_a_group()) {
    Transaction after_the_rows;
    consumer_.acknowledge(finished_position_, after_the_rows);
    emitter_->save(std::move(after_the_rows));
  }
  emitter_->flush();
}

/// Returns the position of the snapshot.
std::string QuerySource::restore(std::string_view saved, StepLog::Saved since) {
  ByteReader in(saved);
  std::string position(in.text());
  // A plain reader under the same @id saved its position and nothing else.
  if (in.at_end()) return position;
  Recovery& recovery = recovery_.emplace(Recovery{.steps = std::move(since.steps)});
  std::vector<std::string_view> progress;
  const bool is_version_1 = ByteReader(in).signed_varint() != kSnapshotVersion2;
  if (is_version_1) {
    recovery.snapshot_time = in.clock_reading();
    time_->restore(recovery.last_time());
    marks_.restore_version_1(in, recovery.snapshot_time);
  } else {
    in.signed_varint();
    recovery.snapshot_time = in.clock_reading();
    ByteReader clock(in.text());
    for (const std::string& saved_progress : since.progress) {
      clock = ByteReader(saved_progress);
      progress.push_back(clock.text());
    }
    time_->restore(clock);
    marks_.restore(in);
  }
  if (const std::optional<Instant> from = query_->restore({in.rest(), progress, is_version_1}))
    recovery.history.emplace(consumer_, query_->fields(), marks_, *from, position);
  return position;
}

}  // namespace lagline
