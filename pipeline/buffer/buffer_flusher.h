#pragma once

#include "pipeline/buffer/buffer_queue.h"
#include "pipeline/buffer/delivery_history.h"
#include "pipeline/buffer/retry.h"
#include "pipeline/plugin/task.h"

namespace lagline {

/// Sends the chunks of a BufferQueue, on flush_thread_count threads, and decides when to try again.
class BufferFlusher final : public Service, public BufferGauge {
 public:
  struct Settings {
    const BufferOptions& options;
    BufferedOutput& output;
    const OutputHandle* secondary;
    Duration slow_send;
    bool is_local;  // a stop puts no time limit on its sends
  };

  BufferFlusher(BufferQueue& queue, const Settings& settings, const Setup& setup);
  ~BufferFlusher() override;

  /// Wakes its threads. Any thread may call it.
  void wake() const;

  void start(TaskContext& context) override;
  void complete_start() override { queue_.take_over_inherited(); }
  Duration poll() override;
  void drain() override;
  void prepare_to_stop() override;
  void stop() override;
  void force_flush() override;
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override;
  [[nodiscard]] BufferFigures figures() const override;
  [[nodiscard]] SendState send_state() const override;
  [[nodiscard]] Instant earliest_waiting() const override { return queue_.earliest_waiting(); }

 private:
  class ExtraThread;
  enum class Attempt { NothingToSend, Progress, Failure };

  Duration send_or_sleep();
  Attempt send_next();
  bool send_all();
  void send_last();
  Duration time_left();
  /// The time for retries, which no step of the wall clock changes.
  [[nodiscard]] Instant steady_now() const { return Instant(host_.clock.uptime()); }
  [[nodiscard]] std::vector<BufferedOutput*> outputs() const;
  [[nodiscard]] std::string destination_of(const IndexedChunk& chunk) const;
  void collect(MetricWriter& out) const;

  // These need the lock, which is taken before the queue's.
  void note_delivery(IndexedChunk& chunk, ChunkSender::Delivered delivered);
  void note_failure(IndexedChunk& chunk, ChunkSender::Failed failure, Instant began);
  void end_retries();

  BufferQueue& queue_;
  const Settings settings_;
  const BufferOptions& options_;
  const Host& host_;
  Reporter& reporter_;
  DeliveryStats& deliveries_;
  std::vector<std::unique_ptr<ExtraThread>> extra_threads_;

  TaskContext* context_ = nullptr;
  std::optional<ChunkSender> sender_;
  std::vector<const Waker*> wakers_;
  std::atomic<bool> is_flush_forced_ = false;  // a stop should not cut that short
  std::atomic<bool> failed_while_stopping_ = false;
  std::atomic<bool> has_other_to_try_ = false;  // after the last failure
  bool has_sent_last_ = false;

  mutable std::mutex mutex_;
  int64_t sending_ = 0;
  DeliveryHistory history_;
  std::optional<Retry> retry_;
  std::string last_error_;
  bool was_refused_ = false;
  Duration last_send_{0};
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  BufferFigures::Sends totals_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace lagline
