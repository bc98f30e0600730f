#include "plugins/input/tail/follower.h"

#include "formats/text.h"
#include "pipeline/storage/store.h"

namespace lagline::tail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollingInterval = 800ms;
constexpr Duration kLingeringInterval = 250ms;
constexpr Duration kPosFileInterval = 1s;
constexpr Duration kSweepInterval = 1s;
constexpr size_t kFilesPerSweep = 1000;
/// After hearing of a write, inotify is left alone for this long, so that a chatty writer yields batches, not lines.
constexpr Duration kRest = 2ms;
/// The pause between surveys for each hundred files, which bounds their share of the time when names keep changing.
constexpr Duration kPausePerHundredFiles = 5ms;
constexpr Duration kLongestPause = 500ms;
constexpr int kMostAttempts = 5;

uint64_t digest_of_names(const Findings& findings) {
  uint64_t digest = 0;
  for (const auto& [id, seen] : findings.files) digest = (digest * 31 + id.inode) * 31 + checksum(seen.real_path);
  return digest;
}

}  // namespace

Follower::Follower(const Options& options, Emitter& emitter, UnreadGauge& gauge, Reporter& reporter, const Clock& clock)
    : options_(options),
      emitter_(emitter),
      gauge_(gauge),
      reporter_(reporter),
      clock_(clock),
      ledger_(emitter.store(), options.state_name),
      collector_(options, emitter, ledger_, gauge, reporter, clock),
      clock_reading_(clock.now()) {
  if (options_.pos_file) pos_file_.emplace(PosFile(*options_.pos_file, options_.follow_inodes), ledger_, reporter_);
  if (options_.enable_stat_watcher) watcher_.emplace();
  if (options_.max_deleted_size) space_guard_.emplace(options_, gauge_, reporter_);
}

void Follower::start() {
  if (pos_file_) pos_file_->file().check_folder();
  restore();
  run_survey();
  turns_left_in_round_ = std::ssize(queue_);
  for (const std::string& glob :
       find_files(options_.paths.between(clock_reading_, clock_reading_), {}).unmatched_globs) {
    reporter_.log(LogLevel::Warn, "no file matches {} yet", printable(glob));
  }
}

void Follower::restore() {
  History history = ledger_.history();
  Transaction changes;
  const bool forget = pos_file_ && history.wrote_pos_file && pos_file_->file().is_missing();
  if (forget) {
    reporter_.log(LogLevel::Warn, "pos_file {} was deleted, so this is a first start", *options_.pos_file);
    history = {};
    ledger_.put(changes, history);
  }
  dates_seen_until_ = forget ? clock_reading_ : ledger_.dates_seen_until().value_or(clock_reading_);
  const PathPatterns of_any_date = options_.paths.at_any_time();
  for (auto& [serial, bookmark] : ledger_.bookmarks()) {
    memory_.last_serial = serial;
    if (forget || !of_any_date.covers(bookmark.path)) {
      ledger_.erase(changes, serial);
    } else {
      files_[serial] = {serial, std::move(bookmark)};
    }
  }
  emitter_.save(std::move(changes));

  // If positions were lost, starting at a file's end would skip what had not been read.
  const bool from_head = options_.read_from_head || emitter_.store().has_lost_entries();
  const bool inherits = pos_file_ && !history.wrote_pos_file;
  memory_.first_start = {std::move(history.patterns), inherits ? pos_file_->file().read() : PosFile::Lines(),
                         from_head};
  wrote_pos_file_ = history.wrote_pos_file;
}

/// Records that the files found so far are the ones that were there first.
void Follower::complete_start(Transaction changes) {
  memory_.first_start.reset();
  ledger_.put(changes, History{options_.paths.at_any_time(), pos_file_ && wrote_pos_file_});
  emitter_.save(std::move(changes));
  if (pos_file_) keep_pos_file();
}

void Follower::keep_pos_file() {
  pos_file_due_ = now_ + kPosFileInterval;
  if (pos_file_->is_created()) return pos_file_->update();
  // In this order, a crash at any point neither loses what fluentd wrote nor looks like a deleted pos_file.
  if (memory_.first_start || !emitter_.try_sync()) return;
  pos_file_->update();
  if (!pos_file_->is_created()) return;
  Transaction written;
  ledger_.put(written, History{options_.paths.at_any_time(), true});
  emitter_.save(std::move(written));
}

Duration Follower::poll() {
  advance_clock();
  if (space_guard_) forget_given_up_files();
  heard_since_sleep_ |= take_changes();
  if (now_ >= sweep_due_) sweep();
  if (now_ >= dates_due_) check_dates();
  if (now_ >= survey_due_) {
    make_room();
    run_survey();
  }
  if (now_ >= lingering_due_) requeue_lingering_files();
  if (pos_file_ && pos_file_->is_behind() && now_ >= pos_file_due_) keep_pos_file();
  if (FollowedFile* file = queue_.take()) {
    count_turn(take_turn(*file));
    return Source::kPollAgain;
  }

  resting_ = std::exchange(heard_since_sleep_, false);
  const Instant due = std::min({survey_due_, sweep_due_, dates_due_, lingering_.empty() ? kNever : lingering_due_,
                                pos_file_ && pos_file_->is_behind() ? pos_file_due_ : kNever});
  return std::clamp(due - now_, Source::kPollAgain, resting_ ? kRest : Source::kSleepUntilWoken);
}

int Follower::wake_descriptor() const { return watcher_ && !resting_ ? watcher_->descriptor() : -1; }

void Follower::drain() {
  draining_ = true;
  advance_clock();
  run_survey();
  while (!emitter_.stopping()) {
    FollowedFile* file = queue_.take();
    if (file == nullptr && !make_room()) return;
    if (file == nullptr || take_turn(*file) == Collector::Outcome::Replaced) run_survey();
  }
}

void Follower::stop() {
  space_guard_.reset();
  forget_given_up_files();
  if (!pos_file_ || memory_.first_start) return;
  emitter_.sync();
  keep_pos_file();
}

void Follower::advance_clock() {
  const Instant reading = clock_.now();
  now_ += std::max(reading - std::exchange(clock_reading_, reading), Duration::zero());
}

/// A date in a path can change only as a second starts.
void Follower::check_dates() {
  dates_due_ = options_.paths.has_dates() ? now_ + 1s - clock_reading_.time_since_epoch() % 1s : kNever;
  if (options_.paths.between(earliest_date(), clock_reading_) != patterns_) request_survey();
}

/// A date is looked for until rotate_wait after its end, since a writer may be a little behind.
Instant Follower::earliest_date() const { return clock_reading_ - options_.rotate_wait; }

bool Follower::take_changes() {
  return watcher_ && watcher_->take_changes([this](const auto& change) { hear(change); });
}

void Follower::hear(const Watcher::Change& change) {
  using Kind = Watcher::Change::Kind;
  notice_unopened_writes(change);
  if (change.kind != Kind::Content) {
    if (change.kind == Kind::Unknown || is_of_interest(change.path, change.kind == Kind::FolderName)) request_survey();
    return;
  }
  const auto known = known_paths_.find(change.path);
  if (known == known_paths_.end()) return;
  const auto file = known->second ? files_.find(*known->second) : files_.end();
  if (file != files_.end() && file->second.reader) return queue_.add(file->second);
  request_survey(kLingeringInterval);
}

void Follower::notice_unopened_writes(const Watcher::Change& change) {
  using Kind = Watcher::Change::Kind;
  const auto known = known_paths_.find(change.path);
  const auto file = known != known_paths_.end() && known->second ? files_.find(*known->second) : files_.end();
  if (file == files_.end()) {
    if (change.kind == Kind::Created && patterns_.covers(change.path)) unopened_.expect(change.path, change.path);
  } else if (const Bookmark& bookmark = file->second.bookmark; !bookmark.rotated) {
    const bool is_closed_and_grows = change.kind == Kind::Content && bookmark.retired;
    if (change.kind == Kind::Created || is_closed_and_grows) unopened_.expect(change.path, bookmark.path);
  }
  if (const std::optional<std::string> path = unopened_.hear(change)) {
    reporter_.count_event("gap", 1, [&] {
      return fmt::format("a file at {} was written and then deleted before it could be opened; what it held is lost",
                         printable(*path));
    });
  }
}

bool Follower::is_of_interest(const std::string& real_path, bool is_folder) const {
  const auto matters = [&](const std::string& path) {
    return known_paths_.contains(path) || patterns_.may_involve(name_of(path), is_folder);
  };
  const auto rotated = parse_rotated_name(real_path);
  return matters(real_path) || (rotated && matters(rotated->origin));
}

void Follower::request_survey(Duration within) {
  survey_due_ = std::min(survey_due_, std::max(now_ + within, survey_allowed_));
}

void Follower::run_survey() {
  Transaction changes;
  Findings findings;
  patterns_ = options_.paths.between(std::min(dates_seen_until_, earliest_date()), clock_reading_);
  const bool settled = try_survey(findings, changes);
  if (settled && options_.paths.has_dates()) {
    dates_seen_until_ = earliest_date();
    ledger_.put_dates_seen_until(changes, dates_seen_until_);
  }
  index_files(findings);
  gauge_.set_unreadable(memory_.unreadable);

  const auto hundreds = static_cast<int64_t>(findings.files.size() / 100);
  survey_allowed_ = now_ + std::min(hundreds * kPausePerHundredFiles, kLongestPause);
  survey_due_ = now_ + options_.refresh_interval;
  const auto needs_another_look = [this](const auto& copy) { return polling_ || copy.second.size > 0; };
  if (std::ranges::any_of(memory_.copies, needs_another_look)) request_survey(kPollingInterval);
  if (memory_.left_closed > 0) request_survey(kLingeringInterval);
  if (!settled) request_survey(out_of_descriptors_ ? kLingeringInterval : kRest);

  // Events from before the survey may be about files that it has opened, so they are heard now, before saving blocks.
  take_changes();
  unopened_.forget_if([&](const std::string& real_path) {
    return known_paths_.contains(real_path) ? !out_of_descriptors_ : settled && !status_of(real_path);
  });
  if (settled && memory_.first_start) return complete_start(std::move(changes));
  emitter_.save(std::move(changes));
}

/// False if files kept moving, or could not be looked at.
bool Follower::try_survey(Findings& findings, Transaction& changes) {
  const Instant stale_before =
      options_.limit_recently_modified ? clock_reading_ - *options_.limit_recently_modified : Instant::min();
  bool settled = false;
  try {
    for (int attempt = 0; attempt < kMostAttempts && !settled; ++attempt) {
      findings = find_files_at_rest();
      settled =
          survey(findings, {options_, files_, memory_, ledger_, changes, reporter_, now_, stale_before, draining_});
    }
  } catch (const OutOfDescriptors& error) {
    if (std::exchange(out_of_descriptors_, true)) return false;
    reporter_.count_event("out_of_descriptors", 1, [&] {
      return fmt::format("cannot look for files: {}; those that are open are still read", error.cause());
    });
    return false;
  }
  if (std::exchange(out_of_descriptors_, false)) reporter_.log(LogLevel::Info, "files can be opened again");
  return settled;
}

/// Closes as many finished files as there are files that wait for a descriptor. False if it closed none.
bool Follower::make_room() {
  if (memory_.left_closed == 0) return false;
  std::multimap<Instant, FollowedFile*> quietest_first;
  for (auto& [serial, file] : files_) quietest_first.emplace(file.bookmark.modified, &file);
  size_t closed = 0;
  for (const auto& [modified, file] : quietest_first) {
    if (closed < memory_.left_closed && collector_.retire_if_read(*file)) ++closed;
  }
  return closed > 0;
}

void Follower::forget_given_up_files() {
  for (const Serial serial : gauge_.take_given_up()) {
    files_.erase(serial);
    Transaction changes;
    ledger_.erase(changes, serial);
    emitter_.save(std::move(changes));
    request_survey();
  }
}

/// A listing that overlaps a rename can miss the file, and one that precedes its folder's watch can miss anything, so
/// this lists until it has seen the same names twice.
Findings Follower::find_files_at_rest() {
  Leads leads;
  for (const auto& [serial, file] : files_) {
    const Bookmark& bookmark = file.bookmark;
    leads.inodes.insert(bookmark.id.inode);
    leads.folders.insert(folder_of(bookmark.real_path));
    if (!bookmark.rotated && bookmark.real_path != bookmark.path)
      leads.links.emplace(bookmark.real_path, bookmark.path);
  }
  for (int attempt = 1;; ++attempt) {
    Findings findings = find_files(patterns_, leads);
    const bool newly_watched = watch_folders(findings);
    const uint64_t digest = digest_of_names(findings);
    if ((std::exchange(names_digest_, digest) == digest && !newly_watched) || attempt == kMostAttempts) return findings;
  }
}

bool Follower::watch_folders(const Findings& findings) {
  const bool any_new = watcher_ && watcher_->watch(findings.folders);
  const bool was_polling = std::exchange(polling_, !watcher_ || !watcher_->shortfall().empty());
  if (polling_) {
    folder_poller_.watch(findings.folders);
    sweep_due_ = std::min(sweep_due_, now_ + kPollingInterval);
  }
  if (watcher_ && polling_ && !was_polling) {
    reporter_.log(LogLevel::Warn, "{}; polling for changes instead", watcher_->shortfall());
  }
  return any_new;
}

void Follower::index_files(const Findings& findings) {
  known_paths_.clear();
  for (const auto& [target, path] : findings.links) known_paths_[target];
  for (const auto& [id, copy] : memory_.copies) {
    if (const auto seen = findings.files.find(id); seen != findings.files.end()) known_paths_[seen->second.real_path];
  }
  for (auto& [serial, file] : files_) {
    if (!file.unlinked) known_paths_[file.bookmark.real_path] = serial;
    if (!file.reader) continue;
    gauge_.set(serial, file.bookmark, file.reader->file());
    const auto seen = findings.files.find(file.bookmark.id);
    if (draining_ && !file.drain_end) file.drain_end = file.unlinked ? UINT64_MAX : file.backlog_end;
    const bool ends_soon = file.bookmark.rotated || (file.left_behind && file.reader->holds_record_back());
    if (draining_ || ends_soon || seen == findings.files.end() || file.status != seen->second.status) {
      queue_.add(file);
    }
  }
  queue_.order_generations();
}

/// Polls every file if inotify falls short. Otherwise it polls some of them, for what inotify on a folder cannot hear:
/// writes through a bind mount or a memory map, and a link further along the path that now points elsewhere.
void Follower::sweep() {
  const bool is_on = polling_ || options_.enable_watch_timer;
  sweep_due_ = is_on ? now_ + (polling_ ? kPollingInterval : kSweepInterval) : kNever;
  if (!is_on) return;
  if (polling_ && folder_poller_.poll()) request_survey();
  const size_t most = polling_ ? files_.size() : kFilesPerSweep;
  auto next = files_.upper_bound(last_swept_);
  for (size_t count = std::min(most, files_.size()); count > 0; --count, ++next) {
    if (next == files_.end()) next = files_.begin();
    FollowedFile& file = next->second;
    last_swept_ = file.serial;
    if (file.bookmark.rotated || !file.status) continue;
    const std::optional<FileStatus> status = status_of(file.bookmark.path);
    if (status == file.status) continue;
    if (file.reader && status && status->id == file.bookmark.id) {
      queue_.add(file);
    } else {
      request_survey();
    }
  }
}

void Follower::requeue_lingering_files() {
  lingering_due_ = now_ + kLingeringInterval;
  for (const Serial serial : std::exchange(lingering_, {})) {
    if (const auto file = files_.find(serial); file != files_.end()) queue_.add(file->second);
  }
}

/// A round is complete once every file that was queued has been read to its end.
void Follower::count_turn(Collector::Outcome outcome) {
  const bool reached_end = outcome != Collector::Outcome::MayHaveMore;
  if (reached_end && --turns_left_in_round_ > 0) return;
  if (reached_end) emitter_.complete_round();
  turns_left_in_round_ = std::ssize(queue_);
}

Collector::Outcome Follower::take_turn(FollowedFile& file) {
  using enum Collector::Outcome;
  const Collector::Outcome outcome = collector_.take_turn(file, now_);
  switch (outcome) {
    case MayHaveMore: queue_.add(file); break;
    case CaughtUp: break;
    case Lingering: lingering_.insert(file.serial); break;
    case Replaced: request_survey(); break;
    case Unreadable: request_survey(kPollingInterval); break;
    case Retired:
      if (file.unlinked) request_survey();
      break;
  }
  return outcome;
}

}  // namespace lagline::tail
