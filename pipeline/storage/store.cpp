#include "pipeline/storage/store.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "pipeline/log.h"

namespace lagline {
namespace {

constexpr std::string_view kLogKeyPrefix = "log/";
constexpr const char* kLostEntriesKey = "lost_entries";

std::unique_ptr<File> claim(Disk& disk, const std::string& root) {
  disk.create_folder(root);
  std::unique_ptr<File> lock = disk.open_to_write(root + "/lock");
  if (lock->try_lock()) return lock;
  std::array<char, 16> text{};
  const auto holder = parse_integer(trim({text.data(), lock->read(0, text)}));
  fail("another lagline is using root_dir {}{}; stop it, or give this one its own", root,
       holder ? fmt::format(" (process {})", *holder) : "");
}

/// For whoever is refused next. A full disk must not prevent the start that would empty it.
void leave_process_id(File& lock) {
  attempt([&] {
    lock.truncate(0);
    lock.write(0, fmt::format("{}\n", ::getpid()));
  });
}

void report_leftovers(const SegmentedLog& opened) {
  for (const Damage& leftover : opened.leftovers()) {
    if (opened.is_adopted()) {
      log(LogLevel::Error, "{}", opened.set_aside(leftover));
    } else {
      log(LogLevel::Info, "{}; they were never acknowledged, and their sources still have them", leftover.to_string());
    }
  }
}

}  // namespace

Store::Store(Disk& disk, std::string root, const Clock& clock, Access access)
    : disk_(disk),
      root_(std::move(root)),
      clock_(clock),
      access_(access),
      lock_(access == Access::Exclusive ? claim(disk, root_) : nullptr),
      journal_(disk, root_) {
  Journal::Replay replay = journal_.replay();
  entries_ = std::move(replay.entries);
  journal_damage_ = std::move(replay.damage);
  const bool is_damaged = !std::ranges::all_of(journal_damage_, &Damage::is_mended);
  if (is_damaged) record_doubt();
  has_lost_entries_ = entries_.contains(kLostEntriesKey);
  if (access_ != Access::Exclusive) return;

  leave_process_id(*lock_);
  for (const Damage& damage : journal_damage_) log(LogLevel::Error, "{}", set_aside(damage, disk_, root_));
  if (is_damaged) {
    log(LogLevel::Error, "the journal is damaged; every stored record is kept, but some may be read a second time");
  }
}

void Store::declare_entries_whole() {
  if (!has_lost_entries_) return;
  Transaction whole;
  whole.erase(kLostEntriesKey);
  submit(std::move(whole));
}

/// In the entries, so that it outlasts a start that fails, and holds for a log that only some later run opens.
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
  auto opened = std::make_unique<SegmentedLog>(disk_, root_, name, end, retention);
  SegmentedLog& log = *opened;
  // A log is entered in the journal before it gets any frame, so frames without an entry mean a lost journal.
  const bool adopts = !saved || end.is_in_doubt;
  if (adopts) end = log.adopt_intact_frames();
  log.publish();
  if (access_ == Access::Exclusive) report_leftovers(log);
  {
    const std::lock_guard lock(commit_mutex_);
    if (adopts) changes_[key] = end.encode();
    logs_[&log] = {key, std::move(opened), end.position.index};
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

/// So that opening it can be tried again.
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
    // The files go first, since frames without an entry would be taken for those of a lost journal.
    log.remove_files();
    beside.erase(logs_.at(&log).key);
    logs_.erase(&log);
  }
  submit(std::move(beside));
}

std::vector<std::string> Store::list(std::string_view prefix) const {
  return disk_.list(fmt::format("{}/{}", root_, prefix.substr(0, prefix.size() - 1)));
}

std::map<std::string, LogEnd> Store::unopened_logs(std::string_view prefix) const {
  const std::string key_prefix = fmt::format("{}{}", kLogKeyPrefix, prefix);
  std::map<std::string, LogEnd> ends;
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

void Store::submit(Transaction transaction) {
  for (const Transaction::Effect& effect : transaction.take_effects()) effect.run();
  {
    const std::lock_guard lock(submitted_mutex_);
    submitted_.push_back(std::move(transaction));
  }
  work_arrived_.notify_one();
}

void Store::take_submitted() {
  std::vector<Transaction> taken;
  {
    const std::lock_guard lock(submitted_mutex_);
    taken.swap(submitted_);
  }
  const auto take_frames = [this](Transaction& transaction) {
    for (auto& [log, frame] : std::exchange(transaction.appends_, {})) {
      OpenLog& open = logs_.at(log);
      open.next_index += frame.count();
      open.uncommitted.push_back(std::move(frame));
    }
  };
  for (Transaction& transaction : taken) {
    take_frames(transaction);
    for (const auto& [log, action] : transaction.turns_) {
      action(logs_.at(log).next_index, transaction);
      take_frames(transaction);
    }
    for (auto& [key, value] : transaction.changes_) changes_.insert_or_assign(std::move(key), std::move(value));
    for (auto& action : transaction.after_commit_) after_commit_.push_back(std::move(action));
  }
}

void Store::write_commit() {
  for (auto& [log, open] : logs_) {
    if (open.written == open.uncommitted.size()) continue;
    changes_[open.key] = log->append(std::span(open.uncommitted).subspan(open.written), clock_.now()).encode();
    open.written = open.uncommitted.size();
  }
  if (!changes_.empty()) journal_.commit(entries_, changes_, clock_.now());
}

/// A frame that waits for its commit would keep its whole segment on a disk that needs the room.
void Store::withdraw_frames() {
  if (journal_.may_hold_a_failed_commit()) return;
  for (auto& [log, open] : logs_) {
    if (std::exchange(open.written, 0) > 0) log->withdraw_unpublished();
  }
}

void Store::commit() {
  const std::lock_guard lock(commit_mutex_);
  take_submitted();
  try {
    write_commit();
  } catch (const Error&) {
    is_failing_ = true;
    withdraw_frames();
    throw;
  }
  is_failing_ = false;
  for (auto& [log, open] : logs_) {
    if (changes_.contains(open.key)) log->publish();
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

void Store::expire() {
  const std::lock_guard lock(commit_mutex_);
  // One log that cannot start a segment must not keep the others from making room.
  std::exception_ptr failure;
  for (auto& [log, open] : logs_) {
    try {
      log->expire(clock_.now());
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Store::wait_for_work(Duration timeout) {
  std::unique_lock lock(submitted_mutex_);
  work_arrived_.wait_for(lock, timeout, [&] { return !submitted_.empty() || std::exchange(interrupted_, false); });
}

void Store::interrupt_wait() {
  const std::lock_guard lock(submitted_mutex_);
  interrupted_ = true;
  work_arrived_.notify_all();
}

}  // namespace lagline
