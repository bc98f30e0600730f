#include "plugins/input/tail/scanner.h"

#include "formats/text.h"
#include "pipeline/storage/frame.h"
#include "plugins/input/tail/spool.h"

namespace lagline::tail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRetryInterval = 250ms;
constexpr Duration kUnsettledInterval = 2ms;
constexpr Duration kSweepInterval = 1s;
constexpr size_t kFilesPerSweep = 1000;
/// The pause between rescans per hundred files. It limits the time spent on rescans when names keep changing.
constexpr Duration kPausePerHundredFiles = 5ms;
constexpr Duration kLongestPause = 500ms;
constexpr int kMaxAttempts = 5;

uint64_t digest_of_names(const FindResult& findings) {
  uint64_t digest = 0;
  for (const auto& [id, seen] : findings.files) digest = (digest * 31 + id.inode) * 31 + checksum(seen.real_path);
  return digest;
}

}  // namespace

Scanner::Scanner(const FollowerContext& parts, FollowedFiles& files, TurnQueue& queue, FileReader& file_reader)
    : FollowerContext(parts), files_(files), queue_(queue), file_reader_(file_reader) {
  if (options.enable_stat_watcher) watcher_.emplace();
}

void Scanner::start(FirstStart first_start, std::optional<Instant> dates_seen_until) {
  read_clock();
  dates_seen_until_ = dates_seen_until.value_or(wall_time_);
  state_.first_start = std::move(first_start);
  state_.last_serial = files_.empty() ? 0 : files_.rbegin()->first;
  state_.note_rescan_complete(files_);
  run_rescan();
  for (const std::string& glob : find_files(options.paths.between(wall_time_, wall_time_), {}).unmatched_globs) {
    reporter.log(LogLevel::Warn, "no file matches {} yet", printable(glob));
  }
}

bool Scanner::scan() {
  read_clock();
  if (options.max_deleted_size) forget_given_up_files();
  const bool heard = take_changes();
  if (now_ >= sweep_due_) sweep();
  if (now_ >= dates_due_) check_dates();
  if (now_ >= rescan_due_) {
    free_descriptors();
    run_rescan();
  }
  return heard;
}

void Scanner::rescan_for_drain() {
  draining_ = true;
  rescan_now();
}

void Scanner::rescan_now() {
  read_clock();
  run_rescan();
}

void Scanner::read_clock() {
  wall_time_ = clock.now();
  now_ = monotonic_now(clock);
}

/// A date in a path can change only as a second starts.
void Scanner::check_dates() {
  dates_due_ = options.paths.has_dates() ? now_ + 1s - wall_time_.time_since_epoch() % 1s : kNever;
  if (options.paths.between(earliest_date(), wall_time_) != patterns_) request_rescan();
}

/// A date is looked for until rotate_wait after its end, since a writer may be a little behind.
Instant Scanner::earliest_date() const { return wall_time_ - options.rotate_wait; }

bool Scanner::take_changes() {
  return watcher_ && watcher_->take_changes([this](const auto& change) { on_change(change); });
}

void Scanner::on_change(const Watcher::Change& change) {
  using Kind = Watcher::Change::Kind;
  notice_unopened_writes(change);
  if (change.kind != Kind::Content) {
    if (change.kind == Kind::Unknown || is_of_interest(change.path, change.kind == Kind::FolderName)) request_rescan();
    return;
  }
  const auto known = known_paths_.find(change.path);
  if (known == known_paths_.end()) return;
  const auto file = known->second ? files_.find(*known->second) : files_.end();
  if (file != files_.end() && (file->second.reader || file->second.checkpoint.ignored)) return queue_.add(file->second);
  request_rescan(kRetryInterval);
}

void Scanner::notice_unopened_writes(const Watcher::Change& change) {
  using Kind = Watcher::Change::Kind;
  const auto known = known_paths_.find(change.path);
  const auto file = known != known_paths_.end() && known->second ? files_.find(*known->second) : files_.end();
  if (file == files_.end()) {
    if (change.kind == Kind::Created && patterns_.covers(change.path)) unopened_.expect(change.path, change.path);
  } else if (const Checkpoint& checkpoint = file->second.checkpoint; !checkpoint.rotated && !checkpoint.ignored) {
    const bool is_closed_and_grows = change.kind == Kind::Content && checkpoint.retired;
    if (change.kind == Kind::Created || is_closed_and_grows) unopened_.expect(change.path, checkpoint.path);
  }
  if (const std::optional<std::string> path = unopened_.on_change(change)) {
    reporter.count_event("gap", 1, [&] {
      return fmt::format("a file at {} was written and then deleted before it could be opened; what it held is lost",
                         printable(*path));
    });
  }
}

bool Scanner::is_of_interest(const std::string& real_path, bool is_folder) const {
  const auto matters = [&](const std::string& path) {
    return known_paths_.contains(path) || patterns_.may_involve(name_of(path), is_folder);
  };
  const std::string folder = folder_of(real_path);
  const auto archive = state_.archives.lower_bound({folder, {}});
  const bool is_in_archive = archive != state_.archives.end() && archive->first == folder && archive->second != folder;
  return is_in_archive || is_named_like_archive(is_folder ? real_path : folder) || matters(real_path) ||
         matters(std::string(without_compression_ending(real_path))) ||
         std::ranges::any_of(rotated_names(real_path), [&](const RotatedName& name) { return matters(name.origin); });
}

/// Polls every file if inotify does not work. Otherwise it polls some of them, to catch what a folder watch misses:
/// writes through a bind mount or a memory map, and a symbolic link in the path that now points elsewhere.
void Scanner::sweep() {
  const bool is_on = polling_ || options.enable_watch_timer;
  sweep_due_ = is_on ? now_ + (polling_ ? kPollingInterval : kSweepInterval) : kNever;
  if (!is_on) return;
  if (polling_ && folder_poller_.poll()) request_rescan();
  const size_t most = polling_ ? files_.size() : kFilesPerSweep;
  auto next = files_.upper_bound(last_swept_);
  for (size_t count = std::min(most, files_.size()); count > 0; --count, ++next) {
    if (next == files_.end()) next = files_.begin();
    FollowedFile& file = next->second;
    last_swept_ = file.serial;
    if (file.checkpoint.rotated || file.checkpoint.ignored || !file.status) continue;
    const std::optional<FileStatus> status = status_of(file.checkpoint.path);
    if (status == file.status) continue;
    if (file.reader && status && status->id == file.checkpoint.id) {
      queue_.add(file);
    } else {
      request_rescan();
    }
  }
}

void Scanner::request_rescan(Duration within) {
  rescan_due_ = std::min(rescan_due_, std::max(now_ + within, rescan_allowed_));
}

void Scanner::run_rescan() {
  Transaction changes;
  FindResult findings;
  patterns_ = options.paths.between(std::min(dates_seen_until_, earliest_date()), wall_time_);
  const size_t known_before = files_.size();
  const bool settled = try_rescan(findings, changes);
  if (settled && options.paths.has_dates()) {
    dates_seen_until_ = earliest_date();
    checkpoint_store.put_dates_seen_until(changes, dates_seen_until_);
  }
  index_files(findings);
  gauge.set_unreadable(state_.unreadable);

  // A missing file costs a rescan as much time as a file that it finds.
  const size_t files_handled = std::max({findings.files.size(), known_before, files_.size()});
  gauge.note_scanned(files_handled);
  const auto hundreds = static_cast<int64_t>(files_handled / 100);
  now_ = monotonic_now(clock);
  rescan_allowed_ = now_ + std::min(hundreds * kPausePerHundredFiles, kLongestPause);
  rescan_due_ = now_ + options.refresh_interval;
  const auto needs_another_look = [this](const auto& copy) { return polling_ || copy.second.size > 0; };
  if (std::ranges::any_of(state_.copies, needs_another_look)) request_rescan(kPollingInterval);
  if (state_.left_closed > 0) request_rescan(kRetryInterval);
  if (!settled) request_rescan(out_of_descriptors_ ? kRetryInterval : kUnsettledInterval);

  // Events from before the rescan may be about files that it has opened, so they are handled now.
  take_changes();
  unopened_.forget_if([&](const std::string& real_path) {
    return known_paths_.contains(real_path) ? !out_of_descriptors_ : settled && !status_of(real_path);
  });
  if (settled) state_.first_start.reset();
  outbox.save(std::move(changes));
}

/// False if files kept moving, or could not be looked at.
bool Scanner::try_rescan(FindResult& findings, Transaction& changes) {
  const Instant stale_before =
      options.limit_recently_modified ? wall_time_ - *options.limit_recently_modified : Instant::min();
  const auto emit_unfinished = [this](const FollowedFile& file) { file_reader_.emit_unfinished(file); };
  bool settled = false;
  try {
    for (int attempt = 0; attempt < kMaxAttempts && !settled; ++attempt) {
      findings = find_files_at_rest();
      settled = rescan(findings, {options, files_, state_, checkpoint_store, changes, reporter, now_, stale_before,
                                  draining_, emit_unfinished});
    }
  } catch (const OutOfDescriptors& error) {
    if (std::exchange(out_of_descriptors_, true)) return false;
    reporter.count_event("out_of_descriptors", 1, [&] {
      return fmt::format("cannot look for files: {}; those that are open are still read", error.cause());
    });
    return false;
  }
  if (std::exchange(out_of_descriptors_, false)) reporter.log(LogLevel::Info, "files can be opened again");
  return settled;
}

bool Scanner::free_descriptors() {
  if (state_.left_closed == 0) return false;
  std::multimap<Instant, FollowedFile*> quietest_first;
  for (auto& [serial, file] : files_) quietest_first.emplace(file.checkpoint.modified, &file);
  size_t closed = 0;
  for (const auto& [modified, file] : quietest_first) {
    if (closed < state_.left_closed && file_reader_.retire_if_read(*file)) ++closed;
  }
  return closed > 0;
}

void Scanner::forget_given_up_files() {
  for (const Serial serial : gauge.take_given_up()) {
    Transaction changes;
    if (const auto file = files_.extract(serial)) remove_spool_file_after(changes, file.mapped().checkpoint);
    checkpoint_store.erase(changes, serial);
    outbox.save(std::move(changes));
    request_rescan();
  }
}

/// A listing can miss a file that is being renamed, and one made before the folder is watched can miss anything. So
/// this lists until it gets the same names twice.
FindResult Scanner::find_files_at_rest() {
  const KnownFiles known = known_files();
  for (int attempt = 1;; ++attempt) {
    FindResult findings = find_files(patterns_, known);
    const bool newly_watched = watch_folders(findings);
    const uint64_t digest = digest_of_names(findings);
    if ((std::exchange(names_digest_, digest) == digest && !newly_watched) || attempt == kMaxAttempts) return findings;
  }
}

KnownFiles Scanner::known_files() const {
  std::set<std::string_view> in_use;
  for (const auto& [serial, file] : files_) {
    if (!file.checkpoint.retired || !file.checkpoint.rotated) in_use.insert(file.checkpoint.origin);
  }
  KnownFiles known;
  for (const auto& [serial, file] : files_) {
    const Checkpoint& checkpoint = file.checkpoint;
    const std::string home = folder_of(checkpoint.origin);
    const std::string folder = file.moved_to.empty() ? folder_of(checkpoint.real_path) : file.moved_to;
    // Otherwise, finished files that were moved away would be scanned forever.
    if (folder != home && !in_use.contains(checkpoint.origin) && !status_of(checkpoint.origin)) continue;
    known.inodes.insert(checkpoint.id.inode);
    known.archives.emplace(folder, home);
    if (checkpoint.rotated && !checkpoint.ignored && !is_spool_file(checkpoint.real_path)) {
      known.schemes.learn(checkpoint.origin, checkpoint.real_path);
    }
    const bool has_origins_path = checkpoint.rotated || checkpoint.real_path == checkpoint.origin;
    if (!checkpoint.ignored) {
      known.origins.emplace(checkpoint.origin, has_origins_path
                                                   ? checkpoint.path
                                                   : folder_of(checkpoint.path) + name_of(checkpoint.origin));
    }
    // While lagline was down, rotations may have gone on to the next month's folder.
    const bool may_have_moved_on =
        is_starting() && folder != home && folder.find_last_of("0123456789") + 2 == folder.size();
    if ((file.missed && !checkpoint.retired) || may_have_moved_on) known.search_around.insert(home);
  }
  return known;
}

bool Scanner::watch_folders(const FindResult& findings) {
  const bool any_new = watcher_ && watcher_->watch(findings.folders);
  const bool was_polling = std::exchange(polling_, !watcher_ || !watcher_->failure_reason().empty());
  if (polling_) {
    folder_poller_.watch(findings.folders);
    sweep_due_ = std::min(sweep_due_, now_ + kPollingInterval);
  }
  if (watcher_ && polling_ && !was_polling) {
    reporter.log(LogLevel::Warn, "{}; polling for changes instead", watcher_->failure_reason());
  }
  return any_new;
}

void Scanner::index_files(const FindResult& findings) {
  known_paths_.clear();
  for (const auto& [target, path] : findings.links) known_paths_[target];
  for (const auto& [id, copy] : state_.copies) {
    if (const auto seen = findings.files.find(id); seen != findings.files.end()) known_paths_[seen->second.real_path];
  }
  for (auto& [serial, file] : files_) {
    if (!file.unlinked) known_paths_[file.checkpoint.real_path] = serial;
    if (!file.reader) continue;
    gauge.set(serial, file.checkpoint, file.reader->file());
    const auto seen = findings.files.find(file.checkpoint.id);
    // It may have grown since it last had a name, and its successor must wait for that part too.
    if (seen == findings.files.end() && !file.checkpoint.compressed) {
      attempt([&opened = file] { opened.backlog_end = opened.reader->file()->status().size; });
    }
    if (draining_ && !file.drain_end) file.drain_end = file.unlinked ? UINT64_MAX : file.backlog_end;
    const bool ends_soon =
        file.checkpoint.rotated || file.throttled || (file.superseded && file.reader->holds_record_back());
    if (draining_ || ends_soon || seen == findings.files.end() || file.status != seen->second.status) {
      queue_.add(file);
    }
  }
  queue_.order_generations();
}

}  // namespace lagline::tail
