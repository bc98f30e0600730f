#include "pipeline/storage/store.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "pipeline/log.h"

namespace lagline {
namespace {

constexpr std::string_view kLogKeyPrefix = "log/";
// Two syncs take as much CPU time as a few hundred records do, so a source that is behind shares them among many.
constexpr Duration kLongestLinger = std::chrono::milliseconds(10);
constexpr const char* kLostEntriesKey = "lost_entries";
constexpr const char* kRetentionClockKey = "retention_clock";

std::unique_ptr<File> claim(Disk& disk, const std::string& root) {
  disk.create_folder(root);
  std::unique_ptr<File> lock = disk.open_to_write(root + "/lock");
  if (lock->try_lock()) return lock;
  std::array<char, 16> text{};
  const auto holder = parse_integer(trim({text.data(), lock->read(0, text)}));
  fail("another lagline is using root_dir {}{}; stop it, or give this one its own", root,
       holder ? fmt::format(" (process {})", *holder) : "");
}

/// The id is shown to the next process that fails to get the lock. Errors are ignored, because a full disk must not
/// prevent the start that would free space.
void leave_process_id(File& lock) {
  attempt([&] {
    lock.truncate(0);
    lock.write(0, fmt::format("{}\n", ::getpid()));
  });
}

void report_leftovers(const SegmentedLog& opened) {
  for (const Damage& leftover : opened.uncommitted_tail()) {
    if (opened.is_end_recovered()) {
      log(LogLevel::Error, "{}", opened.set_aside(leftover));
    } else {
      log(LogLevel::Info, "{}; they were never acknowledged, and their sources still have them", leftover.to_string());
    }
  }
}

}  // namespace

Store::Store(Disk& disk, std::string root, const Clock& clock, Access access, std::optional<uint64_t> disk_limit)
    : disk_(disk),
      root_(std::move(root)),
      clock_(clock),
      access_(access),
      lock_(access == Access::Exclusive ? claim(disk, root_) : nullptr),
      budget_(disk_limit, clock),
      journal_(disk, root_) {
  Journal::Replay replay = journal_.replay();
  entries_ = std::move(replay.entries);
  journal_damage_ = std::move(replay.damage);
  const bool is_damaged = !journal_damage_.empty();
  if (is_damaged) record_doubt();
  has_lost_entries_ = entries_.contains(kLostEntriesKey);
  retention_clock_.emplace(clock_, get(kRetentionClockKey));
  if (access_ != Access::Exclusive) return;

  changes_[kRetentionClockKey] = retention_clock_->encode();
  budget_.set_other_files(
      static_cast<int64_t>(disk_.size_under(root_ + "/backup") + disk_.size_under(root_ + "/damaged")));
  update_budget();
  leave_process_id(*lock_);
  for (const Damage& damage : journal_damage_) log(LogLevel::Error, "{}", set_aside(damage, disk_, root_, budget_));
  if (is_damaged) {
    log(LogLevel::Error, "the journal is damaged; every stored record is kept, but some may be read a second time");
  }
}

void Store::mark_entries_restored() {
  if (!has_lost_entries_) return;
  Transaction whole;
  whole.erase(kLostEntriesKey);
  submit(std::move(whole));
}

/// Saved in the journal, so that it survives a failed start and also applies to a log that only a later run opens.
void Store::record_doubt() {
  entries_[kLostEntriesKey];
  for (auto& [key, value] : entries_) {
    if (!key.starts_with(kLogKeyPrefix)) continue;
    LogEnd end = LogEnd::decode(value);
    end.is_in_doubt = true;
    value = end.encode();
  }
}

SegmentedLog& Store::open_log(const std::string& name, Retention retention) {
  const std::string key = std::string(kLogKeyPrefix) + name;
  const std::optional<std::string> saved = get(key);
  LogEnd end = saved ? LogEnd::decode(*saved) : LogEnd{};
  auto opened = std::make_unique<SegmentedLog>(SegmentedLog::Context{disk_, root_, budget_, *retention_clock_}, name,
                                               end, retention);
  SegmentedLog& log = *opened;
  // A log is entered in the journal before it gets any frame, so frames without an entry mean a lost journal.
  const bool adopts = !saved || end.is_in_doubt;
  if (adopts) end = log.recover_intact_frames();
  log.publish();
  if (access_ == Access::Exclusive) report_leftovers(log);
  {
    const std::lock_guard lock(commit_mutex_);
    if (adopts) changes_[key] = end.encode();
    logs_[&log] = {key, std::move(opened), end.position.index};
  }
  {
    const std::lock_guard lock(measuring_mutex_);
    measured_at_.reset();
  }
  if (access_ != Access::Exclusive || saved) return log;
  if (end.position.offset == 0) {
    commit_or_forget(log);
  } else {
    lagline::log(LogLevel::Warn, "the journal does not know {}; its records are kept, and may be read a second time",
                 log.folder());
  }
  return log;
}

/// If the commit fails, forgets the log, so that opening it can be tried again.
void Store::commit_or_forget(SegmentedLog& log) {
  try {
    commit();
  } catch (const Error&) {
    const std::lock_guard lock(commit_mutex_);
    logs_.erase(&log);
    throw;
  }
}

void Store::remove_log(SegmentedLog& log, Transaction beside) {
  {
    const std::lock_guard lock(commit_mutex_);
    // Remove the files first, because frames without an entry would look like the result of a lost journal.
    log.remove_files();
    beside.erase(logs_.at(&log).key);
    logs_.erase(&log);
  }
  submit(std::move(beside));
}

std::vector<std::string> Store::list(std::string_view name) const {
  return disk_.list(fmt::format("{}/{}", root_, name));
}

std::map<std::string, LogEnd> Store::unopened_logs(std::string_view prefix) const {
  const std::string key_prefix = fmt::format("{}{}", kLogKeyPrefix, prefix);
  std::map<std::string, LogEnd> ends;
  for (const std::string& name : list(prefix.substr(0, prefix.size() - 1))) {
    if (get(key_prefix + name) || disk_.size_under(fmt::format("{}/{}{}", root_, prefix, name)) == 0) continue;
    ends[name].is_in_doubt = true;
  }
  for (const auto& [name, end] : get_all(key_prefix)) ends[name] = LogEnd::decode(end);
  const std::lock_guard lock(commit_mutex_);
  for (const auto& [log, open] : logs_) {
    if (open.key.starts_with(key_prefix)) ends.erase(open.key.substr(key_prefix.size()));
  }
  return ends;
}

std::optional<std::string> Store::get(std::string_view key) const {
  const std::lock_guard lock(entries_mutex_);
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->second);
}

Entries Store::get_all(std::string_view prefix) const {
  const std::lock_guard lock(entries_mutex_);
  Entries found;
  for (auto each = entries_.lower_bound(prefix); each != entries_.end() && each->first.starts_with(prefix); ++each) {
    found.emplace(each->first.substr(prefix.size()), each->second);
  }
  return found;
}

void Store::submit(Transaction transaction, Urgency urgency) {
  for (const Transaction::Effect& effect : transaction.take_effects()) effect.run();
  // Charge now, so that the next check for room includes these frames.
  for (const auto& [log, frame] : transaction.appends_) log->charge(static_cast<int64_t>(frame.size()));
  for (const auto& [log, action, bytes] : transaction.ordered_steps_) log->charge(static_cast<int64_t>(bytes));
  {
    const std::lock_guard lock(submitted_mutex_);
    submitted_.push_back(std::move(transaction));
    is_urgent_ |= urgency == Urgency::Now;
    if (!is_urgent_ && submitted_.size() > 1) return;
  }
  work_arrived_.notify_one();
}

void Store::request_commit() {
  {
    const std::lock_guard lock(submitted_mutex_);
    if (submitted_.empty() || std::exchange(is_urgent_, true)) return;
  }
  work_arrived_.notify_one();
}

void Store::take_submitted() {
  std::vector<Transaction> taken;
  {
    const std::lock_guard lock(submitted_mutex_);
    taken.swap(submitted_);
    is_urgent_ = false;
  }
  const auto take_frames = [this](Transaction& transaction) {
    for (auto& [log, frame] : std::exchange(transaction.appends_, {})) {
      OpenLog& open = logs_.at(log);
      open.next_index += frame.count();
      open.uncommitted.push_back(std::move(frame));
    }
  };
  for (Transaction& transaction : taken) {
    for (const auto& [log, frame] : transaction.appends_) logs_.at(log).charged += static_cast<int64_t>(frame.size());
    take_frames(transaction);
    for (const auto& [log, action, bytes] : transaction.ordered_steps_) {
      logs_.at(log).charged += static_cast<int64_t>(bytes);
      action(logs_.at(log).next_index, transaction);
      take_frames(transaction);
    }
    for (auto& [key, value] : transaction.changes_) changes_.insert_or_assign(std::move(key), std::move(value));
    for (auto& action : transaction.after_commit_) after_commit_.push_back(std::move(action));
  }
}

/// Open files stay writable after they are deleted, so only checking their paths detects the deletion.
void Store::check_root() {
  const bool has_lock = lock_->is_in_place();
  const bool has_journal = !journal_.is_gone();
  if (has_lock && has_journal) return;
  if (!has_lock && !has_journal && disk_.open_to_read(root_ + "/journal")) {
    fail(
        "root_dir {} was replaced by other state; restart lagline to use it, or put back the folder that was in use "
        "until now",
        root_);
  }
  if (!has_lock) {
    lock_ = claim(disk_, root_);
    leave_process_id(*lock_);
  }
  for (auto& [log, open] : logs_) log->forget_missing_files();
  journal_.request_rewrite();
  changes_[kRetentionClockKey] = retention_clock_->encode();
  lagline::log(LogLevel::Error,
               "root_dir {}, or a part of it, was deleted; positions and windows are saved again, and stored records "
               "that are gone will be counted as damaged",
               root_);
}

void Store::write_commit() {
  check_root();
  for (auto& [log, open] : logs_) {
    if (open.written == open.uncommitted.size()) continue;
    changes_[open.key] = log->append(std::span(open.uncommitted).subspan(open.written), clock_.now()).encode();
    open.written = open.uncommitted.size();
  }
  if (!changes_.empty()) journal_.commit(entries_, changes_, clock_.now());
}

/// An uncommitted frame would keep its whole segment on disk when the space is needed.
void Store::roll_back_frames() {
  if (journal_.may_hold_a_failed_commit()) return;
  for (auto& [log, open] : logs_) {
    if (std::exchange(open.written, 0) > 0) log->roll_back_unpublished();
  }
}

void Store::commit() {
  const std::lock_guard lock(commit_mutex_);
  take_submitted();
  try {
    write_commit();
  } catch (const Error&) {
    is_failing_ = true;
    roll_back_frames();
    throw;
  }
  is_failing_ = false;
  for (auto& [log, open] : logs_) {
    if (changes_.contains(open.key)) log->publish();
    log->charge(-std::exchange(open.charged, 0));
    open.uncommitted.clear();
    open.written = 0;
  }
  {
    const std::lock_guard entries_lock(entries_mutex_);
    apply_changes(std::exchange(changes_, {}), entries_);
  }
  for (const Transaction::Action& action : std::exchange(after_commit_, {})) action();
  for (auto& [log, open] : logs_) log->uncache_read_frames();
}

void Store::expire(uint64_t wanted) {
  measure_other_files();
  const std::lock_guard lock(commit_mutex_);
  check_root();
  if (retention_clock_->update()) changes_[kRetentionClockKey] = retention_clock_->encode();
  // One log that cannot start a segment must not keep the others from making room.
  std::exception_ptr failure;
  for (auto& [log, open] : logs_) {
    try {
      if (!keeps_streams_ || log->is_retained_by_need()) log->expire();
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  update_budget();
  if (!keeps_streams_) remove_consumed(wanted);
  if (failure) std::rethrow_exception(failure);
}

void Store::update_budget() {
  const auto journal_bytes = static_cast<int64_t>(journal_.size());
  budget_.charge(journal_bytes - std::exchange(journal_bytes_, journal_bytes));
  uint64_t consumed = 0;
  for (const auto& [log, open] : logs_) {
    for (const SegmentedLog::Segment& segment : log->consumed_segments()) consumed += segment.end - segment.start;
  }
  budget_.update(disk_.space(root_), logs_.size(), consumed);
  journal_.limit_growth(budget_.limit() / 32);
}

/// Operators may remove these files to free space, and lagline is not told.
void Store::measure_other_files() {
  const Duration interval = budget_.is_short(0) ? std::chrono::seconds(1) : std::chrono::minutes(1);
  const std::lock_guard lock(measuring_mutex_);
  if (measured_at_ && clock_.uptime() - *measured_at_ < interval) return;
  measured_at_ = clock_.uptime();
  uint64_t bytes = disk_.size_under(root_ + "/backup") + disk_.size_under(root_ + "/damaged");
  for (const std::string_view folder : {"buffers/", "streams/"}) {
    for (const auto& each : unopened_logs(folder)) {
      bytes += disk_.size_under(fmt::format("{}/{}{}", root_, folder, each.first));
    }
  }
  budget_.set_other_files(static_cast<int64_t>(bytes));
}

void Store::remove_consumed(uint64_t wanted) {
  if (!budget_.is_short(wanted)) return;
  std::multimap<Instant, std::pair<SegmentedLog*, SegmentedLog::Segment>> oldest_first;
  for (const auto& [log, open] : logs_) {
    // A log's segments must be removed in order, even if their times are out of order.
    Instant time = Instant::min();
    for (const SegmentedLog::Segment& segment : log->consumed_segments()) {
      time = std::max(time, segment.newest_before);
      oldest_first.insert({time, {log, segment}});
    }
  }
  for (auto each = oldest_first.begin(); each != oldest_first.end() && budget_.is_short(wanted); ++each) {
    each->second.first->remove_front({&each->second.second, 1});
  }
}

void Store::wait_for_work(Duration timeout) {
  std::unique_lock lock(submitted_mutex_);
  work_arrived_.wait_for(lock, timeout, [&] { return !submitted_.empty() || interrupted_; });
  if (!submitted_.empty()) work_arrived_.wait_for(lock, kLongestLinger, [&] { return is_urgent_ || interrupted_; });
  interrupted_ = false;
}

void Store::interrupt_wait() {
  const std::lock_guard lock(submitted_mutex_);
  interrupted_ = true;
  work_arrived_.notify_all();
}

}  // namespace lagline
