#include "pipeline/flow/station.h"

#include <utility>

namespace lagline {
namespace {

// A shorter wait is an ordinary write, and leaves no backlog worth the name.
constexpr Duration kNotableHold = std::chrono::milliseconds(20);
constexpr size_t kMostRushes = 64;

}  // namespace

Station::Holding::Holding(Station& station, std::string_view output) : station_(station) {
  const std::lock_guard lock(station_.mutex_);
  station_.hold_ = {std::string(output), station_.clock_.now()};
}

Station::Holding::~Holding() {
  const std::lock_guard lock(station_.mutex_);
  Hold hold = *std::exchange(station_.hold_, std::nullopt);
  const Duration waited = std::max(station_.clock_.now() - hold.since, Duration::zero());
  Rush& rush = station_.present_rush(hold.since);
  rush.held += waited;
  station_.held_since_rest_ += waited;
  if (waited < station_.longest_hold_) return;
  station_.longest_hold_ = waited;
  rush.held_by = std::move(hold.output);
}

Instant Station::begin_work() {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  present_rush(now);
  return now;
}

Rush& Station::present_rush(Instant now) {
  if (!rush_) rush_ = {.start = now, .is_first = !has_rested_};
  return *rush_;
}

void Station::rest() {
  const std::lock_guard lock(mutex_);
  // The source may have found nothing to do before that wait, and much has come since.
  if (std::exchange(held_since_rest_, {}) >= kNotableHold) return;
  has_rested_ = true;
  longest_hold_ = {};
  std::optional<Rush> rush = std::exchange(rush_, std::nullopt);
  if (!rush || (!rush->is_first && rush->held < kNotableHold)) return;
  rush->end = clock_.now();
  past_rushes_.push_back(std::move(*rush));
  if (past_rushes_.size() > kMostRushes) past_rushes_.pop_front();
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
  std::vector<Rush> all(past_rushes_.begin(), past_rushes_.end());
  if (!rush_) return all;
  Rush& present = all.emplace_back(*rush_);
  present.end = clock_.now();
  if (!hold_) return all;
  present.held += present.end - hold_->since;
  if (present.end - hold_->since > longest_hold_) present.held_by = hold_->output;
  return all;
}

}  // namespace lagline
