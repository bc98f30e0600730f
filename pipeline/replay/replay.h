#pragma once

#include "pipeline/engine/topology.h"
#include "pipeline/replay/set_aside_records.h"
#include "pipeline/replay/stranded_buffer.h"

namespace lagline {

struct ReplayRequest {
  std::string output_id;
  std::string from_buffer;  // if empty, what the output has set aside
  Duration patience{};      // how long to wait without progress
};

/// One run of `lagline replay` beside a running engine. It moves stored records into an output's buffer, which sends
/// them like any others, and watches what becomes of them.
class Replay {
 public:
  struct Watcher {
    std::function<void(std::string_view)> tell;
    /// Sleeps. False ends the replay.
    std::function<bool(Duration)> wait;
  };
  struct Outcome {
    bool is_complete = false;  // every record is delivered
    std::vector<std::string> lines;
  };

  /// It changes nothing, and the engine need not exist yet. Throws Error if the output cannot take a replay.
  Replay(Topology& topology, ReplayRequest request);

  /// Throws Error for an unknown buffer, or if the disk fails. Nothing is lost by that.
  void run(const Watcher& watcher);
  [[nodiscard]] Outcome outcome() const;

 private:
  bool open_inputs(const Watcher& watcher);
  [[nodiscard]] std::vector<std::string> own_folders() const;
  [[nodiscard]] std::vector<std::string> unowned_names() const;
  bool move_part();
  [[nodiscard]] uint64_t records_left() const;
  [[nodiscard]] std::optional<Backlog> backlog() const;
  void describe_dropped(const ReplayFigures& figures, std::vector<std::string>& lines) const;

  Topology& topology_;
  const ReplayRequest request_;
  BufferQueue& queue_;
  Service& flusher_;
  const ReplayFigures before_;
  std::optional<StrandedBuffer> stranded_;
  std::optional<SetAsideRecords> set_aside_;
  bool has_counted_ = false;
};

}  // namespace lagline
