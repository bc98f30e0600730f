#include "pipeline/latency/shared_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "formats/text.h"
#include "pipeline/stream/shard_map.h"

namespace lagline {
namespace {

/// Later than this after a window's end, a receipt might reach its worker too late.
constexpr Duration kLatestMerge = std::chrono::seconds(10);
/// For a message to pass, or for rows to be committed.
constexpr Duration kUsualDelay = std::chrono::seconds(1);
constexpr size_t kMaxWorkers = 1000;

uint64_t random_worker_id() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::string describe_shards(std::span<const uint32_t> shards) {
  return shard_id(shards.front()) + (shards.size() > 1 ? fmt::format(" and {} more", shards.size() - 1) : "");
}

}  // namespace

SharedReport::SharedReport(Settings settings, std::unique_ptr<Broadcast> broadcast, Reporter& reporter)
    : settings_(std::move(settings)), broadcast_(std::move(broadcast)), reporter_(reporter), id_(random_worker_id()) {}

ByteWriter SharedReport::start_message(Kind kind) const {
  ByteWriter out;
  out.fixed(settings_.fingerprint);
  out.fixed(static_cast<uint8_t>(kind));
  out.fixed(id_);
  return out;
}

void SharedReport::sign(ClosedWindow& window) const {
  window.workers = {settings_.node_name};
  for (auto& [key, group] : window.groups) {
    Diagnosis& diagnosis = group.diagnosis;
    // To the other workers it is a delay like any other, and all must open the same incidents.
    diagnosis.downtime.reset();
    if (is_trouble(diagnosis.status) && diagnosis.status != Status::Silent)
      diagnosis.reason = fmt::format("On {}: {}", printable(settings_.node_name), diagnosis.reason);
  }
}

void SharedReport::add(ClosedWindow window) {
  sign(window);
  ByteWriter message = start_message(Kind::Window);
  window.save(message);
  broadcast_->send(message.view());
  unreceipted_.push_back({window});
  const int64_t end_ms = window.end_ms;
  unmerged_[end_ms].insert_or_assign(id_, std::move(window));
}

void SharedReport::take(std::string_view message, Instant now) {
  ByteReader in(message);
  if (in.fixed<uint64_t>() != settings_.fingerprint) fail("its window, threshold, stamps or groups are not the same");
  const auto kind = static_cast<Kind>(in.fixed<uint8_t>());
  const auto sender = in.fixed<WorkerId>();
  if (kind == Kind::Probe) {
    const int64_t end_ms = in.signed_varint();
    for (Unreceipted& window : unreceipted_) window.probe_is_back |= sender == id_ && window.end_ms == end_ms;
    return;
  }
  if (kind == Kind::Receipt) {
    const int64_t end_ms = in.signed_varint();
    while (!in.at_end()) {
      if (in.fixed<WorkerId>() != id_) continue;
      std::erase_if(unreceipted_, [&](const ClosedWindow& window) { return window.end_ms == end_ms; });
    }
    return;
  }
  if (kind != Kind::Window) ByteReader::malformed();
  ClosedWindow window = ClosedWindow::restore(in, settings_.empty, settings_.grouping);
  if (instant_from_millis(window.end_ms) - now > kMergeTimeout)
    fail("the clock of {} is ahead of this one", printable(window.workers.front()));
  if (window.shards.contains(0)) leaders_.try_emplace(window.end_ms, sender);
  if (sender == id_) return;
  Windows& windows = unmerged_[window.end_ms];
  if (windows.size() < kMaxWorkers) windows.insert_or_assign(sender, std::move(window));
}

void SharedReport::listen(Instant now) {
  for (const std::string& message : broadcast_->receive()) {
    try {
      take(message, now);
    } catch (const Error& error) {
      reporter_.count_event("unmerged_window", 1,
                            [&] { return fmt::format("a worker's window cannot be merged: {}", error.cause()); });
    }
  }
  leaders_.erase(leaders_.begin(), leaders_.lower_bound(epoch_millis(now - kReceiptTimeout)));
}

std::vector<SharedReport::Outcome> SharedReport::advance(Instant now, bool rows_are_committed) {
  if (rows_are_committed) send_receipts();
  listen(now);
  std::vector<Outcome> outcomes;
  for (auto each = unmerged_.begin(); each != unmerged_.end();) {
    const auto& [end_ms, windows] = *each;
    const bool is_due = now - instant_from_millis(end_ms) >= kMergeTimeout;
    // Without this worker's own, it is a window that is still to end here, or one that came after its merge.
    if (!windows.contains(id_)) {
      each = is_due ? unmerged_.erase(each) : std::next(each);
      continue;
    }
    if (!is_due && !(is_complete(windows) && leaders_.contains(end_ms))) break;
    outcomes.push_back(merge(windows, now));
    each = unmerged_.erase(each);
  }
  give_up_on_receipts(now, outcomes);
  return outcomes;
}

/// If this worker was held up, its receipt may lie unread in the topic. So it first sends a probe.
void SharedReport::give_up_on_receipts(Instant now, std::vector<Outcome>& outcomes) {
  for (auto each = unreceipted_.begin(); each != unreceipted_.end();) {
    if (!each->probed_at && now >= each->deadline()) {
      ByteWriter probe = start_message(Kind::Probe);
      probe.signed_varint(each->end_ms);
      broadcast_->send(probe.view());
      each->probed_at = now;
    }
    if (each->probe_is_back || now >= each->deadline()) {
      outcomes.push_back({std::move(*each), false, true, false});
      each = unreceipted_.erase(each);
    } else {
      ++each;
    }
  }
}

bool SharedReport::expects_receipt(Instant now) {
  listen(now);
  return std::ranges::any_of(unreceipted_, [&](const ClosedWindow& window) {
    const Duration age = now - instant_from_millis(window.end_ms);
    const auto leader = leaders_.find(window.end_ms);
    return window.has_records() &&
           (leader == leaders_.end() ? age < kUsualDelay : leader->second != id_ && age < kMergeTimeout + kUsualDelay);
  });
}

void SharedReport::send_receipts() {
  for (const std::string& receipt : std::exchange(unsent_receipts_, {})) broadcast_->send(receipt);
}

bool SharedReport::is_complete(const Windows& windows) const {
  std::set<uint32_t> shards;
  for (const auto& [worker, window] : windows) shards.insert(window.shards.begin(), window.shards.end());
  const size_t shard_count = broadcast_->shard_count();
  // A worker that has just lost its shards still has records to report.
  return shard_count > 0 && shards.size() >= shard_count &&
         std::ranges::all_of(last_workers_, [&](WorkerId worker) { return windows.contains(worker); });
}

SharedReport::Outcome SharedReport::merge(const Windows& windows, Instant now) {
  const ClosedWindow& own = windows.at(id_);
  ClosedWindow merged{own.start_ms, own.end_ms};
  for (const auto& [worker, window] : windows) merged.merge(window);
  const auto add_verdict = [&](const Diagnosis& verdict) {
    merged.merge({own.start_ms, own.end_ms, {}, {{"", {settings_.empty, verdict}}}});
  };
  // What a worker that was held up has not heard says nothing of the others.
  if (now - instant_from_millis(own.end_ms) > kLatestMerge) {
    if (!is_complete(windows))
      add_verdict({.status = Status::Unmeasured, .reason = "This worker was held up, and lacks the others' figures."});
    return {std::move(merged), true, false, false};
  }

  ByteWriter receipt = start_message(Kind::Receipt);
  receipt.signed_varint(own.end_ms);
  last_workers_.clear();
  for (const auto& [worker, window] : windows) {
    receipt.fixed(worker);
    last_workers_.insert(worker);
  }
  const std::optional<Diagnosis> gap = check_shards(windows, own.end_ms);
  if (gap) add_verdict(*gap);

  const bool is_leader = own.shards.contains(0) && leaders_.try_emplace(own.end_ms, id_).first->second == id_;
  if (is_leader) {
    std::erase_if(unreceipted_, [&](const ClosedWindow& window) { return window.end_ms == own.end_ms; });
    if (windows.size() > 1) unsent_receipts_.push_back(receipt.str());
  }
  return {std::move(merged), true, is_leader, !gap};
}

/// A rebalance can leave shards unread at one window's end, so only a gap that lasts is a stall.
std::optional<Diagnosis> SharedReport::check_shards(const Windows& windows, int64_t end_ms) {
  shards_.resize(broadcast_->shard_count());
  if (shards_.empty())
    return Diagnosis{.status = Status::Unmeasured, .reason = "It is not known yet how many shards the stream has."};
  for (ShardState& shard : shards_) shard.missing_since_ms = shard.missing_since_ms.value_or(end_ms);
  for (const auto& [worker, window] : windows) {
    for (const uint32_t shard : window.shards) {
      if (shard < shards_.size()) shards_[shard] = {window.workers.front()};
    }
  }
  std::vector<uint32_t> missing;
  for (uint32_t shard = 0; shard < shards_.size(); ++shard) {
    if (shards_[shard].missing_since_ms) missing.push_back(shard);
  }
  if (missing.empty()) return std::nullopt;

  std::ranges::stable_sort(missing, {}, [&](uint32_t shard) { return shards_[shard].missing_since_ms; });
  const ShardState& longest = shards_[missing.front()];
  const int64_t for_ms = end_ms - *longest.missing_since_ms;
  const bool is_a_stall = for_ms >= settings_.empty.limits().threshold_ms && for_ms > 0;
  const std::optional<std::string> fault = broadcast_->fault();
  const std::string reason = fmt::format(
      "No worker has reported on {}{}{}.{}", describe_shards(missing),
      is_a_stall ? " for " + describe_millis(for_ms) : "", fault ? ", because " + *fault : "",
      longest.last_worker.empty() ? "" : fmt::format(" The last to do so was {}.", printable(longest.last_worker)));
  if (!is_a_stall) return Diagnosis{.status = Status::Unmeasured, .reason = reason};
  return Diagnosis{Status::Stalled, settings_.path.hop_out_of_stream(), Cause::Unknown, reason};
}

std::vector<SharedReport::Outcome> SharedReport::finish(std::optional<ClosedWindow> last) {
  std::vector<Outcome> outcomes;
  for (ClosedWindow& window : std::exchange(unreceipted_, {})) {
    const bool is_unmerged = unmerged_.contains(window.end_ms);
    outcomes.push_back({std::move(window), is_unmerged, true, false});
  }
  if (last) {
    sign(*last);
    outcomes.push_back({std::move(*last), true, true, false});
  }
  unmerged_.clear();
  leaders_.clear();
  shards_.clear();
  return outcomes;
}

std::optional<Instant> SharedReport::next_deadline() const {
  Instant next = Instant::max();
  if (!unmerged_.empty()) next = instant_from_millis(unmerged_.begin()->first) + kMergeTimeout;
  for (const Unreceipted& window : unreceipted_) next = std::min(next, window.deadline());
  return next != Instant::max() ? std::optional(next) : std::nullopt;
}

std::vector<Instant> SharedReport::open_windows() const {
  std::vector<Instant> starts;
  for (const ClosedWindow& window : unreceipted_) {
    if (window.has_records()) starts.push_back(instant_from_millis(window.start_ms));
  }
  return starts;
}

}  // namespace lagline
