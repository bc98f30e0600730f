#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "pipeline/buffer/chunk.h"
#include "pipeline/buffer/figures.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/plugin/source.h"
#include "tests/support/rig.h"

namespace lagline::test {

/// The far end of the output `remote`.
struct Peer {
  enum class Status { Up, Down, Refusing };

  std::atomic<Status> status = Status::Up;
  std::atomic<int> tries = 0;
  std::function<void(Chunk&)> on_send;
  Lines chunks;  // each as its label, and the field n of its records
  Lines ids;
  const ComponentRegistry* components = nullptr;
};

/// It also has the filter `joiner`, a HoldingFilter.
struct BufferRig : Rig {
  BufferRig();
  ~BufferRig() { crash(); }

  /// The source `feed`, and the output `remote` with a <buffer `keys`> of `options`.
  static std::string config(std::string_view options, std::string_view keys = "", std::string_view more = "") {
    return fmt::format(
        R"(<source>
@type feed
</source>
<match **>
@type remote
@id out
{}
<buffer {}>
retry_randomize false
timekey_use_utc true
{}
</buffer>
</match>
)",
        more, keys, options);
  }

  void feed_numbers(int first, int last, std::string_view tag = "app", size_t padding = 0) {
    Lines records;
    for (int n = first; n <= last; ++n) records.push_back(fmt::format(R"({{"n":{},"p":"{}"}})", n, noise(padding, n)));
    feed(tag, records);
  }
  Lines sent() { return std::exchange(far.chunks, {}); }

  [[nodiscard]] BufferFigures figures() const { return far.components->buffers.begin()->second->figures(); }
  [[nodiscard]] std::optional<Backlog> backlog() const {
    return std::ranges::find(far.components->task_stats, Role::Service, &TaskStats::role)->task.backlog(clock.now());
  }
  double waiting() { return metric({"lagline_buffer_records{"}); }
  double dropped(const std::string& reason = "") { return metric({"dropped_total", "\"out\"", reason}); }
  bool counters_agree() {
    return metric({"records_in_total", "\"out\""}) == metric({"records_out_total", "\"out\""}) + waiting() + dropped();
  }
  bool logged(std::string_view text) {
    log += take_log();
    return log.find(text) != std::string::npos;
  }
  [[nodiscard]] Lines files_in(std::string_view folder) const { return disk->list(dir / folder); }

  Peer far;
  std::string log;
};

}  // namespace lagline::test
