#include "pipeline/flow/task_stats.h"

#include <utility>

namespace lagline {

TaskStats::BlockedScope::BlockedScope(TaskStats& stats, std::string_view output)
    : stats_(stats), began_(stats.clock_.uptime()) {
  const std::lock_guard lock(stats_.mutex_);
  stats_.hold_ = {std::string(output), stats_.clock_.now()};
}

TaskStats::BlockedScope::~BlockedScope() {
  stats_.time_blocked_ += stats_.clock_.uptime() - began_;
  const std::lock_guard lock(stats_.mutex_);
  stats_.end_hold(stats_.hold_);
}

void TaskStats::pause(std::string_view output) {
  const std::lock_guard lock(mutex_);
  pause_ = {std::string(output), now()};
}

void TaskStats::resume() {
  const std::lock_guard lock(mutex_);
  end_hold(pause_);
}

void TaskStats::end_hold(std::optional<Hold>& hold) {
  for (std::optional<BackpressureSpan>* span : {&span_, &round_}) {
    if (!*span) *span = {.start = hold->since};
    (*span)->add_hold(std::max(now() - hold->since, Duration::zero()), hold->output);
  }
  hold.reset();
}

void TaskStats::rest() {
  const std::lock_guard lock(mutex_);
  if (pause_) return;
  end_span(now());
  round_.reset();
}

void TaskStats::complete_round() {
  const std::lock_guard lock(mutex_);
  sees_its_backlog_ = true;
  if (pause_) return;
  read_until_ = std::exchange(round_began_, now());
  end_span(now());
  span_ = std::exchange(round_, std::nullopt);
}

void TaskStats::end_span(Instant now) {
  caught_up_ = caught_up_.value_or(now);
  if (!span_) return;
  span_->end = now;
  log(*std::exchange(span_, std::nullopt), past_spans_);
}

void TaskStats::log(BackpressureSpan span, BackpressureHistory& spans) const {
  if (sees_its_backlog_) return spans.add(std::move(span));
  spans.add_or_extend(std::move(span));
}

void TaskStats::leaving(uint64_t records, Instant since) {
  const std::lock_guard lock(mutex_);
  loads_.push_back({records, since});
}

void TaskStats::left() {
  const std::lock_guard lock(mutex_);
  loads_.pop_front();
  last_left_ = clock_.now();
}

void TaskStats::connect_to(std::string_view stream, std::optional<size_t> tag_hash) {
  const std::lock_guard lock(mutex_);
  if (!streams_.contains(stream)) streams_.emplace(stream);
  if (tag_hash) stream_tags_.add(*tag_hash);
}

void TaskStats::begin_transaction(Instant since, bool may_have_records) {
  const std::lock_guard lock(mutex_);
  started_behind_ |= may_have_records && !caught_up_;
  transactions_since_.push_back(since);
}

void TaskStats::end_transaction(Instant earliest_held) {
  const std::lock_guard lock(mutex_);
  transactions_since_.pop_front();
  earliest_held_ = earliest_held;
}

Instant TaskStats::earliest_unfinished() const {
  const std::lock_guard lock(mutex_);
  return transactions_since_.empty() ? earliest_held_ : std::min(earliest_held_, std::ranges::min(transactions_since_));
}

Instant TaskStats::read_until() const {
  const std::lock_guard lock(mutex_);
  return read_until_;
}

TagSet TaskStats::stream_tags() const {
  const std::lock_guard lock(mutex_);
  return stream_tags_;
}

void TaskStats::add_lateness(const Lateness& lateness) {
  const std::lock_guard lock(mutex_);
  lateness_.merge(lateness);
}

Lateness TaskStats::take_lateness() {
  const std::lock_guard lock(mutex_);
  return std::exchange(lateness_, {});
}

bool TaskStats::feeds(std::string_view stream) const {
  const std::lock_guard lock(mutex_);
  return streams_.contains(stream);
}

std::optional<TaskStats::Hold> TaskStats::hold() const {
  const std::lock_guard lock(mutex_);
  return present_hold();
}

std::optional<Backlog> TaskStats::in_transit() const {
  const std::lock_guard lock(mutex_);
  const std::optional<Hold>& hold = present_hold();
  if (loads_.empty() && !hold) return std::nullopt;
  Backlog backlog{.since = loads_.empty() ? hold->since : loads_.front().since, .last_left = last_left_};
  for (const Load& load : loads_) backlog.records += load.records;
  return backlog;
}

std::vector<BackpressureSpan> TaskStats::spans() const {
  const std::lock_guard lock(mutex_);
  const std::optional<Hold>& hold = pause_ ? pause_ : hold_;
  if (!span_ && !hold) return past_spans_.all();
  BackpressureSpan present = span_ ? *span_ : BackpressureSpan{.start = hold->since};
  present.end = now();
  if (hold) present.add_hold(present.end - hold->since, hold->output);
  BackpressureHistory so_far = past_spans_;
  log(std::move(present), so_far);
  return so_far.all();
}

bool TaskStats::was_catching_up_at(Instant time) const {
  // From a source's last read to the stamp that its last record gets.
  constexpr Duration kTimeToStamp = std::chrono::milliseconds(100);
  const std::lock_guard lock(mutex_);
  // A query emits only its results.
  return (started_behind_ || role != Role::Input) && time <= caught_up_.value_or(time) + kTimeToStamp;
}

std::optional<Instant> TaskStats::caught_up() const {
  const std::lock_guard lock(mutex_);
  return caught_up_;
}

}  // namespace lagline
