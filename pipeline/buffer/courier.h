#pragma once

#include "pipeline/buffer/buffer_log.h"
#include "pipeline/buffer/buffered_output.h"

namespace lagline {

/// Makes one try at delivering a chunk: to the output, or else to <secondary> or a file of its own. Any thread may
/// use it, on a chunk that it has taken.
class Courier {
 public:
  struct Delivered {
    Transaction transaction;
    std::string_view dropped_as;  // the reason to count the records under, unless the output itself has them
  };
  struct Failed {
    std::string why;
  };
  using Outcome = std::variant<Delivered, Failed>;

  struct Route {
    BufferedOutput& output;
    const Outlet* secondary;
    std::string backup_folder;  // empty if what cannot be delivered is dropped
    const BufferLog& log;
    Disk& disk;
    Reporter& reporter;
    std::function<bool()> is_stopping;
    std::function<bool()> is_cancelled;
    /// Told once of each damaged piece, with what is left of it. The send goes on with that.
    std::function<void(IndexedChunk& chunk, size_t piece, const BufferLog::Reader::Contents& left)> on_damage;
  };

  explicit Courier(Route route) : route_(std::move(route)) {}

  /// Sets `given_up` if the output refuses the chunk for good.
  Outcome carry(IndexedChunk& chunk) const;

 private:
  class OpenChunk;

  [[nodiscard]] Delivered divert(IndexedChunk& chunk) const;
  void send_to_secondary(Chunk& chunk) const;
  std::string set_aside(Chunk& chunk) const;

  Route route_;
};

}  // namespace lagline
