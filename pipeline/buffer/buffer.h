#pragma once

#include <array>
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
    std::string name_without_id;
    Duration slow_send;
    bool is_local;
  };

  Buffer(const Plan& plan, const Setup& setup);
  ~Buffer() override;

  // As Output's.
  void open(Store& store);
  void write(const Batch& batch, Transaction& transaction);
  bool offer(const Batch& batch, Transaction& transaction);

  /// Once every output is open: if its @id is new, takes over the records that it stored without one.
  void adopt();
  /// Once every source has started: from now on a full buffer holds them.
  void enforce_limit() { running_ = true; }
  /// The part of stop() that sends, which may be done ahead of it. Unless the buffer is local, its time is limited.
  void send_last();
  [[nodiscard]] bool is_local() const { return plan_.is_local; }

  void start(Emitter& emitter) override;
  Duration poll() override;
  void drain() override;
  void stop() override;
  void hurry() override;
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override;
  [[nodiscard]] BufferFigures figures() const override;

 private:
  class Admission;
  class ExtraSender;
  enum class Try { NothingToSend, Progress, Failure };

  // --once cannot wait for hours, as retries would.
  static constexpr std::array<Duration, 2> kWaitsWhileDraining{std::chrono::milliseconds(100),
                                                               std::chrono::milliseconds(500)};

  // opening.cpp
  void load(BufferLog& log, ChunkIndex& index);
  void report_damage(const BufferLog& log, std::span<const Damage> damage, uint64_t lost) const;
  void cut_again(BufferLog& log, ChunkIndex& index, uint64_t chunk_number);

  // taking_in.cpp
  uint64_t add_new(const Batch& batch, Transaction& transaction);
  uint64_t add(const Batch& batch, Instant entered, Transaction& transaction);
  void add_again(std::string_view piece, Transaction& transaction);
  void accept(const PieceHead& head, Piece piece);
  void wait_for_room(Admission& admission);

  // sending.cpp
  Duration send_or_sleep();
  Try send_next();
  void note_damage(IndexedChunk& chunk, size_t piece, const BufferLog::Reader::Contents& left);
  void try_commit();

  // stopping.cpp
  Duration time_left();
  bool send_all();
  void keep_memory_chunks();

  // These need the lock.
  IndexedChunk* take_next(Instant now);
  void note_failure(IndexedChunk& chunk, std::string why, Instant began);
  void retire(IndexedChunk& chunk, Transaction transaction, std::string_view dropped_as);
  void remove_first_pieces(BufferLog& log, ChunkIndex& index, IndexedChunk& chunk, size_t count,
                           Transaction transaction);
  void wake();
  [[nodiscard]] std::string why_waiting(const IndexedChunk& chunk) const;

  [[nodiscard]] std::vector<BufferedOutput*> outputs() const;
  void collect(MetricWriter& out) const;

  const Plan plan_;
  const BufferOptions& options_;
  const std::string name_;
  const std::string name_without_id_;
  const Host& host_;
  const Roster& roster_;
  Reporter& reporter_;
  const PieceCutter cutter_;
  std::vector<std::unique_ptr<ExtraSender>> extra_senders_;

  Store* store_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::optional<BufferLog> log_;
  std::optional<BufferLog> adopted_log_;
  std::optional<Courier> courier_;
  std::vector<const Waker*> wakers_;
  std::atomic<bool> in_memory_;
  std::atomic<bool> running_ = false;
  std::atomic<bool> hurried_ = false;   // a flush was asked for, which a stop should not cut short
  std::atomic<uint64_t> admitted_ = 0;  // bytes that were given room, and are not yet in the index
  bool has_sent_last_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  ChunkIndex index_;
  int64_t sending_ = 0;
  std::optional<Retry> retry_;
  std::string last_error_;
  bool failed_while_stopping_ = false;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  Instant last_left_;
  Instant last_look_;
  BufferFigures totals_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace lagline
