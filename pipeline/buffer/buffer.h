#pragma once

#include <condition_variable>

#include "pipeline/buffer/courier.h"
#include "pipeline/buffer/retry.h"
#include "pipeline/plugin/source.h"

namespace lagline {

/// Holds an output's records from their source's commit until they are delivered, and decides when to try.
///
/// It is the Source of its first sending thread. A record in it is always waiting, counted as out, or counted as
/// dropped under a reason.
class Buffer final : public Source, public BufferGauge {
 public:
  struct Plan {
    const BufferOptions& options;
    BufferedOutput& output;
    const Outlet* secondary;
    std::string state_name;
    Duration slow_send;
  };

  Buffer(const Plan& plan, const Setup& setup);
  ~Buffer() override;

  // As Output's.
  void open(Store& store);
  void write(const Batch& batch, Transaction& transaction);
  bool offer(const Batch& batch, Transaction& transaction);

  void start(Emitter& emitter) override;
  Duration poll() override;
  void drain() override;
  void stop() override;
  void hurry() override;
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override;
  [[nodiscard]] BufferFigures figures() const override;

 private:
  class ExtraSender;
  enum class Try { NothingToSend, Progress, Failure };

  // Taking records in.
  uint64_t add_new(const Batch& batch, Transaction& transaction);
  uint64_t add(const Batch& batch, Instant entered, Transaction& transaction);
  void add_again(std::string_view piece, Transaction& transaction);
  void accept(const PieceHead& head, Piece piece);
  void wait_for_room(uint64_t bytes);
  void cut_again(uint64_t chunk_number);

  // Sending.
  Duration send_or_sleep();
  Try send_next();
  bool send_all();
  void keep_memory_chunks();

  // These need the lock.
  IndexedChunk* take_next(Instant now);
  void note_failure(IndexedChunk& chunk, std::string why, Instant began);
  void note_damage(IndexedChunk& chunk, const Courier::Damaged& damaged);
  void retire(IndexedChunk& chunk, Transaction transaction, std::string_view dropped_as);
  void remove_pieces(IndexedChunk& chunk, size_t first, size_t count, Transaction transaction);
  void wake();
  [[nodiscard]] std::string why_waiting(const IndexedChunk& chunk) const;

  [[nodiscard]] std::vector<BufferedOutput*> outputs() const;
  void collect(MetricWriter& out) const;

  const Plan plan_;
  const BufferOptions& options_;
  const std::string name_;
  const Host& host_;
  const Roster& roster_;
  Reporter& reporter_;
  const PieceCutter cutter_;
  std::vector<std::unique_ptr<ExtraSender>> extra_senders_;

  Store* store_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::optional<BufferLog> log_;
  std::optional<Courier> courier_;
  std::vector<const Waker*> wakers_;
  std::atomic<bool> in_memory_;
  std::atomic<bool> running_ = false;
  std::atomic<bool> hurried_ = false;  // a flush was asked for, which a stop should not cut short

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  ChunkIndex index_;
  int64_t sending_ = 0;
  std::optional<Retry> retry_;
  std::string last_error_;
  bool failed_while_stopping_ = false;
  Instant last_left_;
  Instant last_look_;
  BufferFigures totals_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace lagline
