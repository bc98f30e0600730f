#pragma once

#include "pipeline/buffer/buffer_log.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/flow/delivery_stats.h"

namespace lagline {

/// Makes one try at delivering a chunk: to the output, or else to <secondary> or a file of its own. Any thread may
/// use it, on a chunk that it has taken.
class ChunkSender {
 public:
  struct Delivered {
    Transaction transaction;
    uint64_t dropped = 0;  // the records that the output itself does not have
    std::string_view dropped_as;
    DeliverySample sample;
  };
  struct Failed {
    std::string why;
    bool is_postponed = false;
    bool is_refused = false;
    Duration least_wait{};
  };
  using Outcome = std::variant<Delivered, Failed>;

  struct Route {
    BufferedOutput& output;
    const OutputHandle* secondary;
    std::string backup_folder;  // empty if what cannot be delivered is dropped
    const BufferLog& log;
    Disk& disk;
    DiskBudget& budget;
    Reporter& reporter;
    const DeliveryStats& deliveries;
    std::function<bool()> is_stopping;
    std::function<bool()> is_cancelled;
    /// Told once of each damaged fragment, with what is left of it. The send goes on with that.
    std::function<void(IndexedChunk& chunk, size_t fragment, const BufferLog::Reader::Contents& left)> on_damage;
    std::function<void(IndexedChunk& chunk, std::string note)> save_note;
  };

  explicit ChunkSender(Route route) : route_(std::move(route)) {}

  /// Sets `given_up` if the output refuses the chunk for good.
  Outcome try_send(IndexedChunk& chunk) const;

 private:
  class OpenChunk;

  void send(OpenChunk& chunk) const;
  void finish(Transaction& transaction) const;
  [[nodiscard]] Delivered divert(IndexedChunk& chunk, std::string_view reason) const;
  void send_to_secondary(OpenChunk& chunk) const;

  Route route_;
};

}  // namespace lagline
