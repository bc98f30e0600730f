#include "pipeline/storage/store.h"

#include <unistd.h>

#include <array>

#include "formats/text.h"
#include "pipeline/log.h"

namespace lagline {
namespace {

/// Claims `root`, and leaves this process's id in the lock file for whoever is refused next.
void claim(File& lock, std::string_view root) {
  if (lock.try_lock()) {
    lock.truncate(0);
    return lock.write(0, fmt::format("{}\n", ::getpid()));
  }
  std::array<char, 16> text{};
  const auto holder = parse_integer(trim({text.data(), lock.read(0, text)}));
  fail("another lagline is using root_dir {}{}; stop it, or give this one its own", root,
       holder ? fmt::format(" (process {})", *holder) : "");
}

}  // namespace

Store::Store(Disk& disk, std::string root, const Clock& clock, Access access)
    : disk_(disk), root_(std::move(root)), clock_(clock), access_(access), journal_(disk, root_) {
  if (access_ == Access::Exclusive) {
    disk_.create_folder(root_);
    lock_ = disk_.open_to_write(root_ + "/lock");
    claim(*lock_, root_);
  }
  Journal::Replay replay = journal_.replay();
  entries_ = std::move(replay.entries);
  journal_damage_ = std::move(replay.damage);
  if (access_ == Access::Exclusive && !journal_damage_.empty()) {
    for (const Damage& damage : journal_damage_) log(LogLevel::Error, "{}", damage.to_string());
    log(LogLevel::Error, "the journal is damaged, and a copy is kept as {}; some records may be read a second time",
        journal_.set_aside(clock_.now()));
  }
}

SegmentedLog& Store::open_log(const std::string& name, Retention retention) {
  const std::string key = "log/" + name;
  const std::optional<std::string> end = get(key);
  auto opened =
      std::make_unique<SegmentedLog>(disk_, root_ + "/" + name, end ? LogEnd::decode(*end) : LogEnd{}, retention);
  SegmentedLog& log = *opened;
  {
    const std::lock_guard lock(commit_mutex_);
    // A log is entered in the journal before it gets any frame, so frames without an entry mean a lost journal.
    const bool adopts = !end || !journal_damage_.empty();
    const LogEnd true_end = adopts ? log.adopt_intact_frames() : log.end();
    if (adopts) changes_[key] = true_end.encode();
    logs_[&log] = {key, std::move(opened), true_end.position.index};
  }
  if (access_ == Access::Exclusive) {
    commit_or_forget(log);
    if (!end && log.end().position.offset > 0) {
      lagline::log(LogLevel::Warn,
                   "the journal does not know {}/{}; its records are kept, and may be read a second time", root_, name);
    }
  } else {
    log.publish();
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

std::map<std::string, LogEnd> Store::unopened_logs(std::string_view prefix) const {
  const std::string key_prefix = fmt::format("log/{}", prefix);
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
      open.unwritten.push_back(std::move(frame));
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

void Store::commit() {
  const std::lock_guard lock(commit_mutex_);
  take_submitted();
  for (auto& [log, open] : logs_) {
    if (open.unwritten.empty()) continue;
    changes_[open.key] = log->append(open.unwritten, clock_.now()).encode();
    open.unwritten.clear();
  }
  if (!changes_.empty()) journal_.commit(entries_, changes_, clock_.now());

  for (auto& [log, open] : logs_) {
    if (changes_.contains(open.key)) log->publish();
  }
  {
    const std::lock_guard entries_lock(entries_mutex_);
    apply_changes(std::exchange(changes_, {}), entries_);
  }
  for (const Transaction::Action& action : std::exchange(after_commit_, {})) action();
}

void Store::expire() {
  const std::lock_guard lock(commit_mutex_);
  for (auto& [log, open] : logs_) log->expire(clock_.now());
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
