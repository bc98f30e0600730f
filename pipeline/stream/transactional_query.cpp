#include "pipeline/stream/transactional_query.h"

#include <thread>

#include "formats/text.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxStagedBytes = 16 << 20;
constexpr Duration kLastCommitTimeout = 3s;
constexpr Duration kLongestFailureInDrain = 10s;

}  // namespace

TransactionalQuery::TransactionalQuery(Query& query, Consumer& consumer, const TransactionalStream& destination,
                                       const Clock& clock, Reporter& reporter)
    : query_(query), consumer_(consumer), destination_(destination), clock_(clock), reporter_(reporter) {
  consumer_.use_transactions();
}

void TransactionalQuery::stage(StagedRows rows, Transaction& transaction) const {
  transaction.hold_memory(rows.batch.arena().bytes_held());
  transaction.after_commit(
      [this, shared = std::make_shared<StagedRows>(std::move(rows))] { writer_->add(std::move(*shared)); });
}

void TransactionalQuery::start(Emitter& emitter, std::function<void(Batch)> hand_on) {
  emitter_ = &emitter;
  hand_on_ = std::move(hand_on);
  time_.emplace(clock_, reporter_);
  writer_ = destination_.open_writer(consumer_.reader(), reporter_, emitter.waker());
}

bool TransactionalQuery::is_full() const { return writer_->bytes() > kMaxStagedBytes; }

bool TransactionalQuery::step() {
  if (writer_->must_restart()) restart();
  std::string position_before = consumer_.position();
  arena_.clear();
  records_.clear();
  if (!is_full()) consumer_.read_step(arena_, records_);

  if (const std::optional<Instant> went_back_from = time_->follow(query_.shortest_window()))
    query_.rewind(*went_back_from, time_->now(), outbox_);
  query_.advance(time_->now(), outbox_);
  hand_on_rows(std::move(position_before));
  if (!records_.empty()) process_and_count(query_, records_, time_->now(), outbox_, reporter_);
  hand_on_rows(consumer_.position());
  return !records_.empty();
}

/// The query has taken the records before `position`, and no others.
void TransactionalQuery::hand_on_rows(std::string position) {
  for (Batch& rows : std::exchange(outbox_.batches, {})) hand_on_(std::move(rows));
  if (position == sealed_position_ || query_.oldest_open()) return;
  sealed_position_ = std::move(position);
  Transaction after_the_rows;
  after_the_rows.after_commit([this, sealed = sealed_position_] { writer_->seal(sealed); });
  emitter_->save(std::move(after_the_rows));
  emitter_->flush();
}

void TransactionalQuery::restart() {
  Outbox unwanted;
  query_.finish(unwanted);
  // No row or seal from before may reach the writer later.
  emitter_->sync();
  writer_->restart();
  sealed_position_.clear();
}

Duration TransactionalQuery::time_to_sleep() const {
  const std::optional<Instant> deadline = query_.next_deadline();
  return std::min(deadline ? time_->time_until(*deadline) : Duration::max(), QueryClock::kLongestSleep);
}

void TransactionalQuery::drain() {
  for (bool is_done = false; !is_done;) {
    const bool has_more = step() || is_full() || consumer_.await_more(*emitter_);
    if (emitter_->stopping()) return;
    if (is_full()) await_commits();
    if (has_more && !is_full()) continue;
    query_.finish(outbox_);
    hand_on_rows(consumer_.position());
    await_commits();
    is_done = !has_more && !writer_->must_restart();
  }
}

void TransactionalQuery::await_commits() {
  emitter_->sync();
  while (const std::optional<Backlog> waiting = writer_->backlog()) {
    if (emitter_->stopping() || writer_->must_restart()) return;
    if (waiting->failing && clock_.now() - waiting->since > kLongestFailureInDrain) throw Error(waiting->why);
    std::this_thread::sleep_for(10ms);
  }
}

void TransactionalQuery::stop() {
  emitter_->sync();
  const auto deadline = std::chrono::steady_clock::now() + kLastCommitTimeout;
  while (const std::optional<Backlog> waiting = writer_->backlog()) {
    if (waiting->failing || writer_->must_restart() || std::chrono::steady_clock::now() > deadline) break;
    std::this_thread::sleep_for(10ms);
  }
  writer_->close();
}

std::optional<Backlog> TransactionalQuery::backlog(Instant now) const {
  std::optional<Backlog> unread = consumer_.backlog(now);
  std::optional<Backlog> rows = writer_->backlog();
  if (unread && unread->why.empty() && is_full()) unread->why = "too many of its rows wait for a transaction";
  if (!rows) return unread;
  rows->place = fmt::format("the transaction of consumer {}", printable(consumer_.name()));
  if (!unread) return rows;
  // One backlog stands for both, so it must be as old as either.
  Backlog& worse = rows->failing || (!unread->failing && rows->since < unread->since) ? *rows : *unread;
  worse.since = std::min(rows->since, unread->since);
  return worse;
}

}  // namespace lagline
