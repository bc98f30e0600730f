// A Buffer takes batches in, and holds their sources while it is full.

#include "formats/units.h"
#include "pipeline/buffer/buffer.h"
#include "pipeline/plugin/roster.h"

namespace lagline {
namespace {

constexpr Duration kLookForRoom = std::chrono::milliseconds(20);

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

}  // namespace lagline
