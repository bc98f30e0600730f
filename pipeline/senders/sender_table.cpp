#include "pipeline/senders/sender_table.h"

#include "formats/time/iso8601.h"
#include "pipeline/context/component_registry.h"

namespace lagline {
namespace {

constexpr Metric kLastSeen{"lagline_sender_last_seen_seconds", "When a sender was last heard, in seconds since 1970."};
constexpr Metric kSenders{"lagline_senders", "How many senders have each status."};

constexpr std::string_view kSenderPrefix = "sender/";
/// Past so many in all, only the worst trouble of each report is kept.
constexpr size_t kMaxTroublesInAll = 4096;
constexpr size_t kMaxLinksSearched = 64;

const Reporter* reporter_of(const Receiver& receiver) { return &receiver.stats.reporter; }

}  // namespace

void SenderTable::add_source(const Setup& setup) {
  setup.once_loaded([this, &source = setup.reporter(), &tasks = setup.components().task_stats] {
    receivers_.push_back({*std::ranges::find(tasks, &source, [](const TaskStats& each) { return &each.reporter; })});
  });
}

void SenderTable::open(const Store& store) {
  const std::lock_guard lock(mutex_);
  started_ = clock_.now();
  for (Receiver& receiver : receivers_) receiver.last_deaf = started_;
  for (const auto& entry : store.get_all(kSenderPrefix)) {
    attempt([&] {
      if (receivers_.empty()) return;
      ByteReader in(entry.second);
      const std::string_view source_id = in.text();
      const auto own = std::ranges::find(
          receivers_, source_id, [](const Receiver& each) -> auto& { return each.stats.reporter.id(); });
      Sender sender(entry.first, bounded_name(in.text()), own != receivers_.end() ? *own : receivers_.front());
      sender.restore(in);
      senders_.emplace(entry.first, std::move(sender));
    });
    if (!senders_.contains(entry.first)) removed_.push_back(entry.first);
  }
}

Receiver& SenderTable::receiver_of(const Reporter& source) {
  return *std::ranges::find(receivers_, &source, reporter_of);
}

Sender* SenderTable::find_or_add(const std::string& key, std::string_view name, const Receiver& receiver) {
  if (const auto found = senders_.find(key); found != senders_.end()) return &found->second;
  if (senders_.size() >= kMaxSenders && !is_full_of_regulars_) {
    for (auto each = senders_.begin(); each != senders_.end();) {
      each = each->second.is_expected(settings_) ? std::next(each) : remove(each);
    }
    // Not to be searched again for every message.
    is_full_of_regulars_ = senders_.size() > kMaxSenders / 10 * 9;
  }
  if (senders_.size() < kMaxSenders) return &senders_.try_emplace(key, key, std::string(name), receiver).first->second;
  last_turned_away_ = clock_.uptime();
  return nullptr;
}

SenderTable::Senders::iterator SenderTable::remove(Senders::iterator entry) {
  entry->second.forget(log_);
  trouble_count_ -= entry->second.trouble_count();
  if (entry->second.is_saved()) removed_.push_back(entry->first);
  return senders_.erase(entry);
}

RunReader SenderTable::note_report(const Reporter& source, SenderReport report) {
  const Instant now = clock_.now();
  std::vector<SenderReport::Run> runs = std::exchange(report.runs, {});
  const std::lock_guard lock(mutex_);
  const Receiver& receiver = receiver_of(source);
  key_ = fmt::format("{}{}{:x}", report.name, '\0', report.daemon ^ report.link);
  Sender* sender = find_or_add(key_, report.name, receiver);
  if (sender == nullptr) return {std::move(runs), Duration::zero(), now};

  if (sender->has_missed_heartbeats(settings_)) downtime_.note_absence({sender->last_seen(), now, report.name});
  trouble_count_ -= sender->trouble_count();
  if (trouble_count_ > kMaxTroublesInAll && report.troubles.size() > 1) report.troubles = {report.troubles.front()};
  const Duration offset = sender->note_report(std::move(report), receiver, now);
  trouble_count_ += sender->trouble_count();
  Lateness lateness;
  for (const SenderReport::Run& run : runs) {
    lateness.add(shifted(run.trail.last_read(), offset), now, settings_.late_after, static_cast<uint32_t>(run.records));
  }
  sender->note_records(lateness, now);
  return {std::move(runs), offset, now};
}

void SenderTable::note_delays(std::string_view name, const HistoryPoint& delays) {
  const std::lock_guard lock(mutex_);
  // A node's links share one history.
  const auto link = senders_.lower_bound(name);
  if (link != senders_.end() && link->second.name() == name) link->second.note_delays(delays);
}

void SenderTable::note_message(const Reporter& source, std::string_view name, const Lateness& lateness,
                               const std::shared_ptr<void>& connection) {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  const Receiver& receiver = receiver_of(source);
  if (Sender* sender = find_or_add(key_.assign(name) += '\0', name, receiver)) {
    sender->note_message(receiver, now, connection);
    sender->note_records(lateness, now);
  }
}

void SenderTable::note_heartbeat(const Reporter& source, std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = senders_.find(key_.assign(name) += '\0');
  if (found != senders_.end()) found->second.note_sign_of_life(receiver_of(source), clock_.now());
}

/// An output that was renamed or removed upstream is no silence.
bool SenderTable::is_replaced(const Sender& sender) const {
  if (!sender.is_overdue(settings_)) return false;
  auto each = senders_.lower_bound(sender.name());
  for (size_t tried = 0; tried < kMaxLinksSearched && each != senders_.end() && each->second.name() == sender.name();
       ++each, ++tried) {
    if (sender.is_replaced_by(each->second, settings_)) return true;
  }
  return false;
}

void SenderTable::check(Duration elapsed, bool ends_window) {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  for (Receiver& receiver : receivers_) {
    const std::optional<TaskStats::Hold> hold = receiver.stats.hold();
    const bool is_blocked = hold && now - hold->since >= settings_.check_interval();
    receiver.last_deaf = is_blocked ? now : std::max(receiver.last_deaf, downtime_.last_end());
    if (!is_blocked) receiver.time_listening += elapsed;
  }
  for (auto each = senders_.begin(); each != senders_.end();) {
    if (is_replaced(each->second)) {
      each = remove(each);
      continue;
    }
    each->second.check(context(), now, ends_window);
    each = each->second.is_due_to_be_forgotten(settings_, now) ? remove(each) : std::next(each);
  }
  if (ends_window) is_full_of_regulars_ = false;
  if (last_turned_away_ && clock_.uptime() - *last_turned_away_ > settings_.late_after) last_turned_away_.reset();
  const IncidentKey full{std::string(kScope)};
  if (!last_turned_away_) return log_.resolve(full);
  log_.report(full, {.status = Status::Unmeasured,
                     .subject = settings_.node_name,
                     .cause = "too_many_senders",
                     .reason = fmt::format("There are more than {} senders. The records of the others are taken, but "
                                           "they are not watched, and complete_until is not known.",
                                           kMaxSenders),
                     .since = now});
}

void SenderTable::end_window(HistoryWindow& window) {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  for (auto& [key, sender] : senders_) window.add(sender.name(), sender.end_window(context(), now));
}

void SenderTable::set_back(Duration step) {
  const std::lock_guard lock(mutex_);
  for (auto& [key, sender] : senders_) sender.set_back(step);
}

bool SenderTable::forget(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const size_t before = senders_.size();
  for (auto each = senders_.lower_bound(name); each != senders_.end() && each->second.name() == name;)
    each = remove(each);
  return senders_.size() < before;
}

std::set<std::string> SenderTable::scopes() const {
  std::set<std::string> all{std::string(kScope)};
  const std::lock_guard lock(mutex_);
  for (const auto& each : senders_) all.insert(each.second.scope());
  return all;
}

void SenderTable::save(Transaction& transaction, bool is_last) {
  const std::lock_guard lock(mutex_);
  for (const std::string& key : std::exchange(removed_, {})) transaction.erase(std::string(kSenderPrefix) + key);
  for (auto& [key, sender] : senders_) {
    if (auto entry = sender.take_entry(settings_, is_last))
      transaction.put(std::string(kSenderPrefix) + key, std::move(*entry));
  }
}

Instant SenderTable::complete_until(const Reporter& source) const {
  Instant earliest = Instant::max();
  if (std::ranges::count(receivers_, &source, reporter_of) == 0) return earliest;
  const std::lock_guard lock(mutex_);
  if (last_turned_away_) return {};
  for (const auto& [key, sender] : senders_) {
    if (&sender.receiver().stats.reporter == &source) earliest = std::min(earliest, sender.complete_until());
  }
  return earliest;
}

std::vector<SenderTable::Row> SenderTable::rows() const {
  const Instant now = clock_.now();
  // Of a node's several links, the one in trouble stands for it, or else one that is in use.
  const auto rank = [](const Row& row) { return rank_of(row.verdict.status); };
  std::vector<Row> all;
  for (const auto& [key, sender] : senders_) {
    Row row{&sender, sender.verdict(context(), now)};
    if (all.empty() || all.back().sender->name() != sender.name()) {
      all.push_back(std::move(row));
    } else if (rank(row) > rank(all.back())) {
      all.back() = std::move(row);
    }
  }
  std::ranges::stable_sort(all, std::greater(), rank);
  return all;
}

Value SenderTable::describe(Arena& arena) const {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  return array_of_objects(rows(), arena, [&](const Row& row, Record& out) {
    out.set_text("source", row.sender->receiver().stats.reporter.id());
    out.set_text("name", row.sender->name());
    out.append("status", Value::text(name_of(row.verdict.status)));
    out.set_text("last_seen", to_iso8601(row.sender->last_seen()));
    out.set_text_or_null("cause", row.verdict.cause);
    out.set_text_or_null("reason", row.verdict.reason);
    row.sender->write_to(out, now);
  });
}

void SenderTable::collect(MetricWriter& out) const {
  if (receivers_.empty()) return;
  std::array<double, kStatusNames.size()> counts{};
  size_t written = 0;
  const std::lock_guard lock(mutex_);
  for (const Row& row : rows()) {
    ++counts[static_cast<size_t>(row.verdict.status)];
    if (++written > kMaxWithMetrics) continue;
    out.gauge(kLastSeen, {{"sender", row.sender->name()}}, to_seconds(row.sender->last_seen().time_since_epoch()));
  }
  for (size_t i = 0; i < counts.size(); ++i) out.gauge(kSenders, {{"status", std::string(kStatusNames[i])}}, counts[i]);
}

}  // namespace lagline
