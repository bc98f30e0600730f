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
///
/// All hear the messages in one order. So of two that believe they have shard 0 the earlier leads, and a worker that
/// hears its own probe knows that it has missed no receipt before it.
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
  /// Listens, and says whether another worker is about to count records that a stop now would leave to be read again.
  bool expects_receipt(Instant now);
  /// Stops waiting for the others. `last` is a window that is cut short, and which they do not get.
  std::vector<Outcome> finish(std::optional<ClosedWindow> last = {});

  [[nodiscard]] std::optional<Instant> next_deadline() const;
  /// The starts of this worker's windows that have records, and whose rows are not known to be emitted.
  [[nodiscard]] std::vector<Instant> open_windows() const;

 private:
  using WorkerId = uint64_t;  // random for each run
  using Windows = std::map<WorkerId, ClosedWindow>;
  enum class Kind : uint8_t { Window = 1, Receipt = 2, Probe = 3 };

  struct ShardState {
    std::string last_worker;
    std::optional<int64_t> missing_since_ms;  // the end of the first window that lacked it
  };

  struct Unreceipted : ClosedWindow {
    std::optional<Instant> probed_at;
    bool probe_is_back = false;

    [[nodiscard]] Instant deadline() const {
      return probed_at ? *probed_at + kMergeTimeout : instant_from_millis(end_ms) + kReceiptTimeout;
    }
  };

  [[nodiscard]] ByteWriter start_message(Kind kind) const;
  void sign(ClosedWindow& window) const;
  void listen(Instant now);
  void take(std::string_view message, Instant now);
  void give_up_on_receipts(Instant now, std::vector<Outcome>& outcomes);
  [[nodiscard]] bool is_complete(const Windows& windows) const;
  Outcome merge(const Windows& windows, Instant now);
  std::optional<Diagnosis> check_shards(const Windows& windows, int64_t end_ms);

  const Settings settings_;
  const std::unique_ptr<Broadcast> broadcast_;
  Reporter& reporter_;
  const WorkerId id_;

  std::map<int64_t, Windows> unmerged_;  // by end
  std::map<int64_t, WorkerId> leaders_;  // by end: the first that was heard to have shard 0
  std::deque<Unreceipted> unreceipted_;
  std::vector<std::string> unsent_receipts_;
  std::set<WorkerId> last_workers_;
  std::vector<ShardState> shards_;
};

}  // namespace lagline
