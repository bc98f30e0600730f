#include "pipeline/buffer/buffer.h"

#include <thread>

#include "pipeline/os/waker.h"
#include "pipeline/plugin/roster.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

// The wall clock can step, so no sleep is trusted for longer.
constexpr Duration kLongestSleep = 1s;
constexpr Duration kLookForRoom = 20ms;
// --once cannot wait for hours, as retries would.
constexpr std::array<Duration, 2> kWaitsWhileDraining{100ms, 500ms};
constexpr uint64_t kMostBytesCutAgain = 8 << 20;
// What a stop gives to the sends that are under way, and then again to the last ones.
constexpr Duration kGrace = 3s;
// A journal entry under this and a buffer's name lets an adoption carry on after a crash.
constexpr const char* kAdopting = "buffer-adopting/";

constexpr Metric kRecords{"lagline_buffer_records", "Records that wait in an output's buffer."};
constexpr Metric kBytes{"lagline_buffer_bytes", "Their size, as it counts towards total_limit_size."};
constexpr Metric kLimit{"lagline_buffer_limit_bytes", "The buffer's total_limit_size."};
constexpr Metric kOldest{"lagline_buffer_oldest_record_age_seconds", "How long the oldest of them has waited."};
constexpr Metric kRetries{"lagline_buffer_retries_total", "Sends of a chunk that failed."};
constexpr Metric kRetrying{"lagline_buffer_retrying", "1 while the last send has failed, else 0."};

}  // namespace

/// A batch's room in the buffer. It lasts as long as the batch's transaction, whether or not that is committed.
class Buffer::Admission {
 public:
  Admission(Buffer& buffer, uint64_t size) : bytes(size), buffer_(buffer) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { buffer_.admitted_ -= granted_; }

  void grant() { buffer_.admitted_ += granted_ = bytes; }

  const uint64_t bytes;

 private:
  Buffer& buffer_;
  uint64_t granted_ = 0;
};

/// One more sending thread, for flush_thread_count.
class Buffer::ExtraSender final : public Source {
 public:
  explicit ExtraSender(Buffer& buffer) : buffer_(buffer) {}

  void start(Emitter& emitter) override { buffer_.wakers_.push_back(&emitter.waker()); }
  Duration poll() override { return buffer_.send_or_sleep(); }

 private:
  Buffer& buffer_;
};

Buffer::Buffer(const Plan& plan, const Setup& setup)
    : plan_(plan),
      options_(plan.options),
      name_(BufferLog::folder_name(plan.state_name)),
      name_without_id_(BufferLog::folder_name(plan.name_without_id)),
      host_(setup.host()),
      roster_(setup.roster()),
      reporter_(setup.reporter()),
      cutter_(options_, [this](const Batch& batch) { return plan_.output.weigh(batch); }),
      in_memory_(options_.in_memory()),
      index_(options_, cutter_) {
  setup.claim("the buffer " + name_, "give each its own @id");
  setup.add_sender(*this);
  for (int64_t i = 1; i < options_.flush_thread_count; ++i) {
    setup.add_sender(*extra_senders_.emplace_back(std::make_unique<ExtraSender>(*this)));
  }
  setup.metrics().add([this](MetricWriter& out) { collect(out); });
}

Buffer::~Buffer() = default;

void Buffer::open(Store& store) {
  store_ = &store;
  if (!BufferLog::is_unowned(store, name_) && BufferLog::is_unowned(store, name_without_id_)) {
    Transaction note;
    note.put(kAdopting + name_, "");
    store.submit(std::move(note));
  }
  log_.emplace(store, name_, *options_.total_limit_size);
  courier_.emplace(Courier::Route{plan_.output, plan_.secondary,
                                  options_.disable_chunk_backup ? "" : store.root() + "/backup/" + name_, *log_,
                                  host_.disk, reporter_, [this] { return emitter_->stopping(); },
                                  [this] { return time_left() <= 0s; }, std::bind_front(&Buffer::note_damage, this)});

  load(*log_, index_);
  if (index_.records() > 0) {
    reporter_.log(LogLevel::Info, "{} records wait in {}/buffers/{}", index_.records(), store.root(), name_);
  }

  std::vector<uint64_t> cut_otherwise;
  for (const auto& [number, chunk] : index_.chunks()) {
    if (!chunk.values) cut_otherwise.push_back(number);
  }
  for (const uint64_t number : cut_otherwise) cut_again(*log_, index_, number);
}

void Buffer::load(BufferLog& log, ChunkIndex& index) {
  std::vector<Damage> damage;
  const uint64_t missing = log.load(index, host_.clock.now(), damage);
  reporter_.count_in(index.records() + missing);
  report_damage(log, damage, missing);
}

void Buffer::report_damage(const BufferLog& log, std::span<const Damage> damage, uint64_t lost) const {
  reporter_.count_event("damage", damage.size());
  for (const Damage& each : damage) reporter_.log(LogLevel::Error, "{}", log.set_aside(each));
  reporter_.count_dropped("damaged", lost,
                          [&] { return fmt::format("{} buffered records are damaged or missing", lost); });
}

void Buffer::adopt() {
  if (!store_->get(kAdopting + name_)) return;
  if (BufferLog::is_unowned(*store_, name_without_id_)) {
    BufferLog& log = adopted_log_.emplace(*store_, name_without_id_, *options_.total_limit_size);
    ChunkIndex index(options_, cutter_);
    load(log, index);
    if (index.records() > 0) {
      reporter_.log(LogLevel::Info, "taking over {} records from the buffer {}", index.records(), name_without_id_);
    }
    while (!index.chunks().empty()) cut_again(log, index, index.chunks().begin()->first);
  }
  Transaction done;
  done.erase(kAdopting + name_);
  store_->submit(std::move(done));
}

/// Moves the records of a chunk from an earlier config into chunks of the present one, a part in each commit.
void Buffer::cut_again(BufferLog& log, ChunkIndex& index, uint64_t chunk_number) {
  const bool in_memory = in_memory_.exchange(false);
  IndexedChunk& chunk = index.take(chunk_number);
  BufferLog::Reader reader(log);
  for (bool done = false; !done; store_->commit()) {
    Transaction transaction;
    size_t count = 0;
    for (; count < chunk.pieces.size() && transaction.bytes() < kMostBytesCutAgain; ++count) {
      Arena arena;
      const BufferLog::Reader::Contents found = reader.read(chunk.pieces[count], arena);
      if (found.intact > 0) add_again(found.bytes, transaction);
      report_damage(log, found.damage, chunk.pieces[count].records - found.intact);
    }
    done = count == chunk.pieces.size();
    const std::lock_guard lock(mutex_);
    remove_first_pieces(log, index, chunk, count, std::move(transaction));
  }
  in_memory_ = in_memory;
}

void Buffer::write(const Batch& batch, Transaction& transaction) {
  const uint64_t bytes = add_new(batch, transaction);
  const auto admission = std::make_shared<Admission>(*this, bytes);
  transaction.before_commit([this, admission] { wait_for_room(*admission); }, in_memory_ ? bytes : 0);
  transaction.after_commit([admission] {});
}

/// Batches that are on their way meanwhile go in above the limit. The memory limit bounds those.
bool Buffer::offer(const Batch& batch, Transaction& transaction) {
  if (options_.overflow_action != BufferOptions::Overflow::ThrowException) {
    write(batch, transaction);
    return true;
  }
  if (figures().available_percent <= 0) return false;
  const uint64_t bytes = add_new(batch, transaction);
  transaction.before_commit([] {}, in_memory_ ? bytes : 0);
  return true;
}

uint64_t Buffer::add_new(const Batch& batch, Transaction& transaction) {
  const uint64_t bytes = add(batch, host_.clock.now(), transaction);
  transaction.after_commit([this, bytes, records = batch.records.size()] {
    const std::lock_guard lock(mutex_);
    ++totals_.emit_count;
    totals_.emit_records += records;
    totals_.emit_size += bytes;
  });
  return bytes;
}

uint64_t Buffer::add(const Batch& batch, Instant entered, Transaction& transaction) {
  uint64_t weight = 0;
  cutter_.cut(batch, entered, [&](PieceHead head, Frame frame) {
    Piece piece{.frame_size = static_cast<uint32_t>(frame.size()), .records = frame.count(), .weight = head.weight};
    if (in_memory_) {
      piece.in_memory = std::make_shared<Frame>(std::move(frame));
    } else {
      log_->append(std::move(frame), transaction);
    }
    weight += head.weight;
    transaction.after_commit([this, head = std::move(head), piece = std::move(piece)] { accept(head, piece); });
  });
  return weight;
}

void Buffer::add_again(std::string_view piece, Transaction& transaction) {
  Batch batch("");
  unpack_piece(piece, batch);
  add(batch, PieceHead::read(piece).entered, transaction);
}

void Buffer::accept(const PieceHead& head, Piece piece) {
  const std::lock_guard lock(mutex_);
  const uint64_t limit = options_.total_limit_size->bytes;
  const bool drops = options_.overflow_action == BufferOptions::Overflow::DropOldestChunk && running_;
  while (drops && index_.bytes() + piece.weight > limit && index_.has_queued()) {
    retire(*index_.take(), {}, "overflow");
  }
  if (!piece.in_memory) log_->place(piece);
  const uint64_t weight = piece.weight;
  bool has_news = index_.add(head, std::move(piece));
  // It is as good as full if another such piece would not fit.
  if (index_.bytes() + weight > limit) {
    index_.queue_all();
    has_news = true;
  }
  if (has_news) wake();
}

/// Holds a source while the buffer is full. It lets go when the daemon stops, and the records then go in above the
/// limit.
void Buffer::wait_for_room(Admission& admission) {
  if (options_.overflow_action == BufferOptions::Overflow::DropOldestChunk) return;
  std::unique_lock lock(mutex_);
  const auto fits = [&] { return index_.bytes() + admitted_ + admission.bytes <= options_.total_limit_size->bytes; };
  const auto must_wait = [&] {
    // While sources are still starting, no signal could end the wait.
    if (!(running_ || roster_.runs_once) || fits() || emitter_->stopping()) return false;
    if (admitted_ > 0) {
      lock.unlock();
      try_commit();
      lock.lock();
    }
    // Only a send makes room. What is still uncommitted may be in this very transaction.
    return index_.bytes() > 0 && !fits();
  };
  if (!must_wait()) return admission.grant();
  reporter_.count_event("buffer_full", 1, [&] {
    return fmt::format("the buffer is full at {}, so its sources wait", describe_size(index_.bytes()));
  });
  do {
    if (roster_.runs_once && retry_ && retry_->steps > std::ssize(kWaitsWhileDraining)) {
      fail("the buffer of {} is full, and cannot be sent: {}", reporter_.id(), last_error_);
    }
    index_.queue_all();
    if (index_.has_queued()) wake();
    // This thread has nothing better to do, and in the last steps of --once no other is sending.
    lock.unlock();
    const bool has_sent = send_next() == Try::Progress;
    lock.lock();
    if (!has_sent) changed_.wait_for(lock, kLookForRoom);
  } while (must_wait());
  admission.grant();
}

void Buffer::try_commit() {
  try {
    store_->commit();
  } catch (const Error&) {
    // The committer reports it and tries again.
  }
}

void Buffer::start(Emitter& emitter) {
  emitter_ = &emitter;
  wakers_.push_back(&emitter.waker());
}

Duration Buffer::poll() {
  running_ = true;
  Duration sleep = kLongestSleep;
  for (BufferedOutput* output : outputs()) sleep = std::min(sleep, std::max<Duration>(output->tend(), 1ms));
  return std::min(sleep, send_or_sleep());
}

Duration Buffer::send_or_sleep() {
  if (send_next() != Try::NothingToSend) return kPollAgain;
  const std::lock_guard lock(mutex_);
  if (retry_ || !index_.has_queued()) hurried_ = false;
  const Instant now = host_.clock.now();
  Instant next = index_.has_queued() ? now : index_.next_due();
  if (retry_) next = std::max(next, retry_->next);
  // Otherwise the end of another thread's send is what it waits for.
  const bool may_send = sending_ < (retry_ ? 1 : options_.flush_thread_count);
  return may_send ? std::clamp(next, now + 1us, now + kLongestSleep) - now : kLongestSleep;
}

IndexedChunk* Buffer::take_next(Instant now) {
  if (now < std::exchange(last_look_, now) - kLongestSleep) {
    // The clock was set back, and waits that were meant to be short would now be long.
    if (options_.flush_mode == BufferOptions::FlushMode::Interval) index_.queue_all();
    if (retry_) retry_->next = now;
  }
  index_.queue_due(now, *options_.queued_chunks_limit_size);
  const bool may_send = retry_ ? sending_ == 0 && now >= retry_->next : sending_ < options_.flush_thread_count;
  return may_send ? index_.take() : nullptr;
}

Buffer::Try Buffer::send_next() {
  std::unique_lock lock(mutex_);
  const Instant began = host_.clock.now();
  IndexedChunk* chunk = take_next(began);
  if (chunk == nullptr) return Try::NothingToSend;
  ++sending_;
  ++totals_.write_count;
  lock.unlock();
  Courier::Outcome outcome = courier_->carry(*chunk);
  lock.lock();
  --sending_;
  wake();

  const Duration took = std::max(host_.clock.now() - began, Duration::zero());
  totals_.flush_time += took;
  if (took > plan_.slow_send) {
    ++totals_.slow_flush_count;
    reporter_.count_event("slow_flush", 1, [&] { return "sending a chunk took " + describe_duration(took); });
  }
  if (auto* failed = std::get_if<Courier::Failed>(&outcome)) {
    note_failure(*chunk, std::move(failed->why), began);
    return Try::Failure;
  }
  auto& delivered = std::get<Courier::Delivered>(outcome);
  if (retry_ && delivered.dropped_as.empty()) reporter_.log(LogLevel::Info, "sending works again");
  retry_.reset();
  const bool is_stored = delivered.transaction.stores_anything();
  retire(*chunk, std::move(delivered.transaction), delivered.dropped_as);
  lock.unlock();
  if (is_stored) try_commit();
  return Try::Progress;
}

void Buffer::note_failure(IndexedChunk& chunk, std::string why, Instant began) {
  ++totals_.retry_count;
  ++totals_.rollback_count;
  last_error_ = std::move(why);
  index_.put_back(chunk);
  // Sends that were under way together are one failure.
  if (retry_ && began < retry_->next) return;
  const Instant now = host_.clock.now();
  if (!retry_) retry_.emplace(options_.retry, plan_.secondary != nullptr, now);
  failed_while_stopping_ = emitter_->stopping();

  if (retry_->is_exhausted(now) && chunk.given_up.empty() && !failed_while_stopping_) {
    reporter_.log(LogLevel::Error, "giving up on the queued chunks after {} retries in {}: {}", retry_->steps,
                  describe_duration(now - retry_->start), last_error_);
    index_.queue_due(now);
    index_.give_up_queue("retry_limit");
    return retry_.reset();
  }
  retry_->back_off(now, random_);
  reporter_.count_event("send_failed", 1, [&] {
    if (failed_while_stopping_) return last_error_;
    return fmt::format("{}; trying again in {}", last_error_, describe_duration(retry_->next - now));
  });
}

void Buffer::note_damage(IndexedChunk& chunk, size_t piece, const BufferLog::Reader::Contents& left) {
  const std::lock_guard lock(mutex_);
  report_damage(*log_, left.damage, chunk.pieces[piece].records - left.intact);
  index_.reduce_piece(chunk, piece, left.intact);
}

/// Takes a chunk out for good, in one commit with whatever its delivery has put in `transaction`.
void Buffer::retire(IndexedChunk& chunk, Transaction transaction, std::string_view dropped_as) {
  const auto leave = [this, &chunk, dropped_as] {
    if (dropped_as.empty()) {
      reporter_.count_out(chunk.records);
      last_left_ = host_.clock.now();
    } else {
      reporter_.count_dropped(dropped_as, chunk.records, [&] {
        return fmt::format("{} records were not delivered: {}", chunk.records, dropped_as);
      });
    }
    index_.remove(chunk);
  };
  const bool is_delivered_by_commit = transaction.stores_anything();
  if (chunk.on_disk()) {
    log_->save(index_, transaction);
    log_->forget(chunk, transaction);
    if (!is_delivered_by_commit) log_->note_sent(chunk.pieces);
  }
  if (is_delivered_by_commit) {
    ++sending_;
    transaction.after_commit([this, leave] {
      const std::lock_guard lock(mutex_);
      --sending_;
      leave();
      wake();
    });
  } else {
    leave();
  }
  store_->submit(std::move(transaction));
}

/// Takes pieces out of a chunk on disk without counting them, and the chunk too if it has no others.
void Buffer::remove_first_pieces(BufferLog& log, ChunkIndex& index, IndexedChunk& chunk, size_t count,
                                 Transaction transaction) {
  if (count < chunk.pieces.size()) {
    log.release(std::span(chunk.pieces).first(count), transaction);
    index.remove_first_pieces(chunk, count);
    log.save(index, transaction);
  } else {
    log.save(index, transaction);
    log.forget(chunk, transaction);
    index.remove(chunk);
  }
  store_->submit(std::move(transaction));
}

void Buffer::hurry() {
  const std::lock_guard lock(mutex_);
  hurried_ = true;
  index_.queue_all();
  if (retry_) retry_->next = Instant::min();
}

void Buffer::wake() {
  for (const Waker* waker : wakers_) waker->wake();
  changed_.notify_all();
}

/// How long sends to a peer may still take. At a stop, the first call starts the count.
Duration Buffer::time_left() {
  if (!emitter_->stopping()) return Duration::max();
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (!deadline_) deadline_ = now + kGrace;
  return *deadline_ - now;
}

/// Tries everything now. False at the first failure that leaves a chunk to be tried again, if a stop begins, or when
/// the time of a stop is up.
bool Buffer::send_all() {
  emitter_->sync();
  hurry();
  Duration last_send{};
  for (const bool was_stopping = emitter_->stopping(); emitter_->stopping() == was_stopping;) {
    // A send that is cut short may arrive twice, so none begins that is unlikely to end in time.
    if (!is_local() && time_left() <= last_send) return false;
    const auto began = std::chrono::steady_clock::now();
    const Try result = send_next();
    last_send = std::chrono::steady_clock::now() - began;
    if (result == Try::NothingToSend) emitter_->sync();
    const std::lock_guard lock(mutex_);
    if (index_.chunks().empty()) return true;
    if (retry_) return false;
    index_.queue_all();
  }
  return false;
}

void Buffer::drain() {
  running_ = true;
  uint64_t left = UINT64_MAX;
  for (size_t failures = 0; !send_all() && !emitter_->stopping(); ++failures) {
    const Backlog waiting = *backlog(host_.clock.now());
    if (std::exchange(left, waiting.records) > waiting.records) failures = 0;
    if (failures == kWaitsWhileDraining.size()) {
      // A source that has failed is not told to stop.
      keep_memory_chunks();
      fail("{} cannot deliver {} records, which stay in its buffer: {}", reporter_.id(), waiting.records, waiting.why);
    }
    std::this_thread::sleep_for(kWaitsWhileDraining[failures]);
    for (BufferedOutput* output : outputs()) output->tend();
  }
}

void Buffer::send_last() {
  if (std::exchange(has_sent_last_, true)) return;
  running_ = false;
  {
    // Another output's peer may have used up the time so far.
    const std::lock_guard lock(mutex_);
    deadline_.reset();
  }
  try {
    if ((*options_.flush_at_shutdown || hurried_) && !failed_while_stopping_) send_all();
    // What was sent last should not take up the disk until the next run.
    emitter_->sync();
    store_->expire();
  } catch (const Error&) {
    // The disk has failed. If anything is left to commit, the engine reports that next.
  }
}

void Buffer::stop() {
  send_last();
  for (BufferedOutput* output : outputs()) output->close();
  keep_memory_chunks();
  if (const uint64_t records = figures().records; records > 0) {
    reporter_.log(LogLevel::Info, "{} records stay on disk for the next run", records);
  }
}

/// Writes what is in memory to disk, for the next run or the next config.
void Buffer::keep_memory_chunks() {
  in_memory_ = false;
  running_ = false;
  std::vector<Piece> kept;
  {
    const std::lock_guard lock(mutex_);
    index_.queue_all();
    std::vector<IndexedChunk*> on_disk;
    while (IndexedChunk* chunk = index_.take()) {
      if (chunk->on_disk()) {
        on_disk.push_back(chunk);
        continue;
      }
      kept.insert(kept.end(), chunk->pieces.begin(), chunk->pieces.end());
      index_.remove(*chunk);
    }
    for (IndexedChunk* chunk : on_disk) index_.put_back(*chunk);
  }
  if (kept.empty()) return;

  Transaction transaction;
  uint64_t records = 0;
  for (Piece& piece : kept) {
    records += piece.records;
    add_again(std::exchange(piece.in_memory, nullptr)->payload(), transaction);
  }
  store_->submit(std::move(transaction));
  try {
    store_->commit();
    reporter_.log(LogLevel::Warn, "{} unsent records of the memory buffer are kept on disk for the next run", records);
  } catch (const Error& error) {
    reporter_.count_dropped("lost_at_shutdown", records, [&] {
      return fmt::format("{} unsent records of the memory buffer are lost: {}", records, error.what());
    });
  }
}

std::vector<BufferedOutput*> Buffer::outputs() const {
  auto* secondary = plan_.secondary != nullptr ? dynamic_cast<BufferedOutput*>(&plan_.secondary->output()) : nullptr;
  return secondary != nullptr ? std::vector{&plan_.output, secondary} : std::vector{&plan_.output};
}

std::optional<Backlog> Buffer::backlog(Instant /*now*/) const {
  const std::lock_guard lock(mutex_);
  if (index_.chunks().empty()) return std::nullopt;
  const IndexedChunk& oldest = index_.chunks().begin()->second;
  return Backlog{.place = "buffer of " + reporter_.id(),
                 .records = index_.records(),
                 .bytes = index_.bytes(),
                 .since = oldest.since,
                 .last_left = last_left_,
                 .why = retry_ ? last_error_ : why_waiting(oldest),
                 .failing = retry_.has_value()};
}

std::string Buffer::why_waiting(const IndexedChunk& chunk) const {
  if (chunk.state == IndexedChunk::State::Taken) return "its send has not finished";
  if (chunk.state == IndexedChunk::State::Queued || chunk.due <= last_look_) return "other chunks are being sent first";
  if (options_.flush_mode == BufferOptions::FlushMode::Interval) {
    return "it waits for its flush_interval of " + describe_duration(options_.flush_interval);
  }
  if (!options_.keys.timekey) return "it waits for its chunk to fill, with flush_mode lazy";
  return fmt::format("it waits for the end of its timekey of {} and its timekey_wait of {}",
                     describe_duration(*options_.timekey), describe_duration(options_.timekey_wait));
}

BufferFigures Buffer::figures() const {
  const std::lock_guard lock(mutex_);
  BufferFigures figures = totals_;
  index_.describe(figures);
  if (retry_) figures.retry = {retry_->start, retry_->steps, std::max(retry_->next, retry_->start)};
  return figures;
}

void Buffer::collect(MetricWriter& out) const {
  const Labels labels = reporter_.labels();
  const Instant now = host_.clock.now();
  const std::lock_guard lock(mutex_);
  const Instant since = index_.chunks().empty() ? now : index_.chunks().begin()->second.since;
  out.gauge(kRecords, labels, static_cast<double>(index_.records()));
  out.gauge(kBytes, labels, static_cast<double>(index_.bytes()));
  out.gauge(kLimit, labels, static_cast<double>(options_.total_limit_size->bytes));
  out.gauge(kOldest, labels, to_seconds(now - std::min(since, now)));
  out.counter(kRetries, labels, totals_.retry_count);
  out.gauge(kRetrying, labels, retry_ ? 1 : 0);
}

}  // namespace lagline
