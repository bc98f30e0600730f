#include "plugins/input/tail/follower.h"

#include "pipeline/os/waker.h"
#include "pipeline/storage/store.h"

namespace lagline::tail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimerInterval = 250ms;
constexpr Duration kRoomInterval = 25ms;
constexpr Duration kPosFileInterval = 1s;
/// After a write event, inotify is not read for this long, so that frequent small writes are read in batches.
constexpr Duration kRest = 2ms;

}  // namespace

Follower::Follower(const Options& options, Emitter& emitter, UnreadGauge& gauge, Reporter& reporter, const Clock& clock)
    : options_(options),
      emitter_(emitter),
      gauge_(gauge),
      clock_(clock),
      checkpoint_store_(emitter.store(), options.state_name),
      file_reader_({options, outbox_, checkpoint_store_, gauge, reporter, clock}),
      scanner_({options, outbox_, checkpoint_store_, gauge, reporter, clock}, files_, queue_, file_reader_) {
  if (options_.pos_file) {
    pos_file_.emplace(PosFile(*options_.pos_file, options_.follow_inodes), options_.read_from_head, checkpoint_store_,
                      reporter);
  }
  if (options_.max_deleted_size) deleted_file_limiter_.emplace(options_, gauge, reporter);
}

void Follower::start(SavedState saved) {
  Lock lock(mutex_);
  now_ = monotonic_now(clock_);
  if (pos_file_) pos_file_->file().check_folder();
  for (auto& [serial, checkpoint] : saved.checkpoints) files_[serial] = {serial, std::move(checkpoint)};
  history_ = std::move(saved.history);

  // If positions were lost, starting at a file's end would skip what had not been read.
  const bool from_head = options_.read_from_head || emitter_.store().has_lost_entries();
  PosFile::Lines from_fluentd = pos_file_ && !history_.wrote_pos_file ? pos_file_->file().read() : PosFile::Lines();
  scanner_.start({history_.followed, std::move(from_fluentd), from_head, history_.knows_all_rotations},
                 saved.dates_seen_until);
  turns_left_in_round_ = std::ssize(queue_);
  complete_start(lock);
  send(lock);
  // The engine may block a source before its first poll.
  helper_thread_.emplace(mutex_, [this] { scanner_.scan(); }).note_may_block();
}

/// Records that the files found so far existed before the start.
void Follower::complete_start(Lock& lock) {
  if (is_started_ || scanner_.is_starting()) return;
  is_started_ = true;
  history_.followed = {{PathMatcher(history_.patterns), {}}};
  history_.knows_all_rotations = true;
  save_history();
  if (pos_file_) update_pos_file(lock);
}

void Follower::save_history() {
  Transaction changes;
  checkpoint_store_.put(changes, history_);
  outbox_.save(std::move(changes));
}

void Follower::update_pos_file(Lock& lock) {
  pos_file_due_ = now_ + kPosFileInterval;
  if (pos_file_->is_created()) return pos_file_->update();
  // In this order, a crash at any point neither loses what fluentd wrote nor looks like a deleted pos_file.
  if (!is_started_) return;
  send(lock);
  bool is_durable = false;
  without_lock(lock, [&] { is_durable = emitter_.try_sync(); });
  if (is_durable) pos_file_->update();
  if (!pos_file_->is_created()) return;
  history_.wrote_pos_file = true;
  save_history();
}

template <class Action>
void Follower::without_lock(Lock& lock, const Action& may_block) {
  if (helper_thread_) helper_thread_->note_may_block();
  lock.unlock();
  may_block();
  lock.lock();
}

void Follower::send(Lock& lock) {
  while (!outbox_.empty()) {
    Outbox ready = std::exchange(outbox_, {});
    without_lock(lock, [&] { std::move(ready).send(emitter_); });
  }
}

Duration Follower::poll() {
  Lock lock(mutex_);
  // The records just sent may still block the engine's flush, which runs before it sleeps.
  helper_thread_->note_poll(helper_thread_->may_be_blocked() && !has_slept_);
  has_slept_ = false;

  had_events_since_sleep_ |= scanner_.scan();
  now_ = monotonic_now(clock_);
  complete_start(lock);
  if (pos_file_ && pos_file_->is_behind() && now_ >= pos_file_due_) update_pos_file(lock);
  requeue_waiting_files();
  FollowedFile* file = queue_.take();
  const auto outcome = file != nullptr ? std::optional(take_turn(lock, *file)) : std::nullopt;
  const bool has_sent = !outbox_.empty();
  send(lock);
  if (outcome) count_turn(*outcome);
  if (outcome || has_sent) return Source::kPollAgain;
  const Duration sleep = time_to_sleep();
  has_slept_ = sleep != Source::kPollAgain;
  return sleep;
}

Duration Follower::time_to_sleep() {
  resting_ = std::exchange(had_events_since_sleep_, false);
  Instant due = scanner_.due();
  if (!waiting_for_timer_.empty()) due = std::min(due, timer_due_);
  if (queue_.any_waits_for_room()) due = std::min(due, room_due_);
  if (pos_file_ && pos_file_->is_behind()) due = std::min(due, pos_file_due_);
  const Duration longest = helper_thread_->may_be_blocked() ? HelperThread::kLongestSleep : Source::kSleepUntilWoken;
  return std::clamp(due - now_, Source::kPollAgain, resting_ ? kRest : longest);
}

bool Follower::has_more_in(std::string_view path) {
  const Lock lock(mutex_);
  return !is_started_ || std::ranges::any_of(files_, [&](const FollowedFiles::value_type& each) {
    const FollowedFile& file = each.second;
    return (file.queued || file.throttled) && !file.is_finishing() && file.checkpoint.path == path;
  });
}

void Follower::drain() {
  helper_thread_.reset();
  Lock lock(mutex_);
  scanner_.rescan_for_drain();
  for (; !emitter_.stopping(); send(lock)) {
    now_ = monotonic_now(clock_);
    complete_start(lock);
    if (FollowedFile* file = queue_.take()) {
      if (take_turn(lock, *file) == FileReader::Outcome::Replaced) scanner_.rescan_for_drain();
    } else if (queue_.any_waits_for_room()) {
      emitter_.flush();
      emitter_.waker().wait(kRoomInterval);
      queue_.try_for_room();
    } else if (scanner_.free_descriptors()) {
      scanner_.rescan_for_drain();
    } else {
      break;
    }
  }
  send(lock);
}

void Follower::stop() {
  helper_thread_.reset();
  deleted_file_limiter_.reset();
  Lock lock(mutex_);
  scanner_.forget_given_up_files();
  spool_deleted_files();
  send(lock);
  if (!pos_file_ || !is_started_) return;
  emitter_.sync();
  update_pos_file(lock);
  send(lock);
}

void Follower::spool_deleted_files() {
  const auto has_left_its_place = [](const FollowedFiles::value_type& each) {
    return each.second.reader && !each.second.checkpoint.is_in_place();
  };
  if (std::ranges::none_of(files_, has_left_its_place)) return;
  // Some may only have been renamed.
  scanner_.rescan_now();
  for (auto& each : files_) {
    if (has_left_its_place(each)) file_reader_.spool(each.second, emitter_.store().root());
  }
}

void Follower::requeue_waiting_files() {
  if (queue_.any_waits_for_room() && now_ >= room_due_) {
    room_due_ = now_ + kRoomInterval;
    queue_.try_for_room();
  }
  if (now_ < timer_due_) return;
  timer_due_ = now_ + kTimerInterval;
  for (const Serial serial : std::exchange(waiting_for_timer_, {})) {
    if (const auto file = files_.find(serial); file != files_.end()) queue_.add(file->second);
  }
}

/// A round is complete once every file that was queued has been read to its end.
void Follower::count_turn(FileReader::Outcome outcome) {
  if (outcome == FileReader::Outcome::NeedsRoom) return;
  const bool reached_end = outcome != FileReader::Outcome::MayHaveMore;
  if (reached_end && --turns_left_in_round_ > 0) return;
  if (reached_end) emitter_.complete_round();
  turns_left_in_round_ = std::ssize(queue_);
}

FileReader::Outcome Follower::take_turn(Lock& lock, FollowedFile& file) {
  using enum FileReader::Outcome;
  FileReader::Outcome outcome = file_reader_.take_turn(file, now_, false);
  if (outcome == NeedsRoom) {
    // Checking for room may block, and a scan may close or forget the file during that time.
    const Serial serial = file.serial;
    const std::string tag = options_.tag_for(file.checkpoint.path);
    const uint64_t bytes = file.room_needed;
    bool has_room = false;
    file.queued = true;
    without_lock(lock, [&] { has_room = emitter_.has_room_for(tag, bytes); });
    if (!files_.contains(serial)) return CaughtUp;
    file.queued = false;
    file.waits_for.reset();
    now_ = monotonic_now(clock_);
    if (!file.reader) {
      outcome = CaughtUp;
    } else if (has_room) {
      outcome = file_reader_.take_turn(file, now_, true);
    }
  }
  end_turn(file, outcome);
  return outcome;
}

void Follower::end_turn(FollowedFile& file, FileReader::Outcome outcome) {
  using enum FileReader::Outcome;
  switch (outcome) {
    case MayHaveMore: queue_.add(file); break;
    case CaughtUp: break;
    case WaitsForTimer: waiting_for_timer_.insert(file.serial); break;
    case NeedsRoom:
      gauge_.note_no_room(file.serial);
      return queue_.wait_for_room(file, options_.tag_for(file.checkpoint.path));
    case Replaced: scanner_.request_rescan(); break;
    case Unreadable: scanner_.request_rescan(Scanner::kPollingInterval); break;
    case Retired:
      // Delayed, so that one rescan forgets all the files that were deleted together.
      if (file.unlinked) scanner_.request_rescan(kTimerInterval);
      break;
  }
  queue_.end_turn(file);
}

}  // namespace lagline::tail
