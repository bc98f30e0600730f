#pragma once

#include <deque>
#include <memory>

#include "pipeline/context/reporter.h"
#include "pipeline/latency/closed_window.h"
#include "pipeline/stream/broadcast.h"

namespace lagline {

/// Merges the windows of all the workers of a consumer group.
///
/// Each worker broadcasts its window, and each merges them all, so that all show the same report. The one that reads
/// shard 0 emits the merged rows, and once they are committed broadcasts a receipt. A worker that gets no receipt for
/// its window emits that window's rows itself. Until either has happened the window counts as open, so its records
/// would be read again after a crash.
class SharedReport {
 public:
  /// How long after a window's end the others' windows are waited for, and a receipt.
  static constexpr Duration kMergeTimeout = std::chrono::seconds(5);
  static constexpr Duration kReceiptTimeout = std::chrono::seconds(15);

  struct Settings {
    std::string node_name;
    uint64_t fingerprint;  // of the options that all workers must agree on
    const Path& path;
    const WindowTally& empty;
    const Grouping& grouping;
  };

  struct Outcome {
    ClosedWindow window;
    bool is_to_be_shown;
    bool is_to_be_emitted;
    bool is_whole;  // every shard is accounted for
  };

  SharedReport(Settings settings, std::unique_ptr<Broadcast> broadcast, Reporter& reporter);

  /// Takes this worker's window, with its shards.
  void add(ClosedWindow window);
  /// `rows_are_committed` is about all that earlier calls gave to be emitted.
  std::vector<Outcome> advance(Instant now, bool rows_are_committed);
  /// Call it once those rows are committed.
  void send_receipts();
  /// Stops waiting for the others.
  std::vector<Outcome> finish();

  [[nodiscard]] std::optional<Instant> next_deadline() const;
  /// The starts of this worker's windows that have records, and whose rows are not known to be emitted.
  [[nodiscard]] std::vector<Instant> open_windows() const;

 private:
  using WorkerId = uint64_t;  // random for each run
  using Windows = std::map<WorkerId, ClosedWindow>;
  enum class Kind : uint8_t { Window = 1, Receipt = 2 };

  struct ShardState {
    std::string last_worker;
    std::optional<int64_t> missing_since_ms;  // the end of the first window that lacked it
  };

  [[nodiscard]] ByteWriter start_message(Kind kind) const;
  void take(std::string_view message, Instant now);
  [[nodiscard]] bool is_complete(const Windows& windows) const;
  Outcome merge(const Windows& windows, Instant now);
  std::optional<Diagnosis> check_shards(const Windows& windows, int64_t end_ms);

  const Settings settings_;
  const std::unique_ptr<Broadcast> broadcast_;
  Reporter& reporter_;
  const WorkerId id_;

  std::map<int64_t, Windows> unmerged_;  // by end
  std::deque<ClosedWindow> unreceipted_;
  std::vector<std::string> unsent_receipts_;
  std::set<WorkerId> last_workers_;
  std::vector<ShardState> shards_;
};

}  // namespace lagline
