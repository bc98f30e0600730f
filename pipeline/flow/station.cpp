#include "pipeline/flow/station.h"

#include <utility>

namespace lagline {

Station::Holding::Holding(Station& station, std::string_view output) : station_(station) {
  const std::lock_guard lock(station_.mutex_);
  station_.hold_ = {std::string(output), station_.clock_.now()};
}

Station::Holding::~Holding() {
  const std::lock_guard lock(station_.mutex_);
  const Hold hold = *std::exchange(station_.hold_, std::nullopt);
  for (std::optional<Rush>* rush : {&station_.rush_, &station_.round_}) {
    if (!*rush) *rush = {.start = hold.since};
    (*rush)->add_hold(std::max(station_.now() - hold.since, Duration::zero()), hold.output);
  }
}

void Station::rest() {
  const std::lock_guard lock(mutex_);
  end_rush(now());
  round_.reset();
}

void Station::complete_round() {
  const std::lock_guard lock(mutex_);
  sees_its_backlog_ = true;
  end_rush(now());
  rush_ = std::exchange(round_, std::nullopt);
}

void Station::end_rush(Instant now) {
  caught_up_ = caught_up_.value_or(now);
  if (!rush_) return;
  rush_->end = now;
  log(*std::exchange(rush_, std::nullopt), past_rushes_);
}

void Station::log(Rush rush, RushLog& rushes) const {
  if (sees_its_backlog_) return rushes.add(std::move(rush));
  rushes.add_or_extend(std::move(rush));
}

void Station::leaving(uint64_t records, Instant since) {
  const std::lock_guard lock(mutex_);
  loads_.push_back({records, since});
}

void Station::left() {
  const std::lock_guard lock(mutex_);
  loads_.pop_front();
  last_left_ = clock_.now();
}

void Station::connect_to(std::string_view stream) {
  const std::lock_guard lock(mutex_);
  if (!streams_.contains(stream)) streams_.emplace(stream);
}

bool Station::feeds(std::string_view stream) const {
  const std::lock_guard lock(mutex_);
  return streams_.contains(stream);
}

std::optional<Station::Hold> Station::hold() const {
  const std::lock_guard lock(mutex_);
  return hold_;
}

std::optional<Backlog> Station::in_transit() const {
  const std::lock_guard lock(mutex_);
  if (loads_.empty() && !hold_) return std::nullopt;
  Backlog backlog{.since = loads_.empty() ? hold_->since : loads_.front().since, .last_left = last_left_};
  for (const Load& load : loads_) backlog.records += load.records;
  return backlog;
}

std::vector<Rush> Station::rushes() const {
  const std::lock_guard lock(mutex_);
  if (!rush_ && !hold_) return past_rushes_.all();
  Rush present = rush_ ? *rush_ : Rush{.start = hold_->since};
  present.end = now();
  if (hold_) present.add_hold(present.end - hold_->since, hold_->output);
  RushLog so_far = past_rushes_;
  log(std::move(present), so_far);
  return so_far.all();
}

std::optional<Instant> Station::caught_up() const {
  const std::lock_guard lock(mutex_);
  return caught_up_;
}

}  // namespace lagline
