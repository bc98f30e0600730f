#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "pipeline/buffer/chunk.h"
#include "pipeline/plugin/roster.h"
#include "pipeline/plugin/source.h"
#include "tests/support/rig.h"

namespace lagline::test {

/// The far end of the output `remote`.
struct Peer {
  enum class Mood { Up, Down, Refusing };

  std::atomic<Mood> mood = Mood::Up;
  std::atomic<int> tries = 0;
  std::function<void(Chunk&)> on_send;
  Lines chunks;  // each as its label, and the field n of its records
  Lines ids;
  const Roster* roster = nullptr;
};

struct BufferRig : Rig {
  BufferRig();
  ~BufferRig() { crash(); }

  /// The source `feed`, and the output `remote` with a <buffer `keys`> of `options`.
  static std::string config(std::string_view options, std::string_view keys = "", std::string_view more = "") {
    return fmt::format(
        "<source>\n@type feed\n</source>\n<match **>\n@type remote\n@id out\n{}\n"
        "<buffer {}>\nretry_randomize false\ntimekey_use_utc true\n{}\n</buffer>\n</match>\n",
        more, keys, options);
  }

  void feed_numbers(int first, int last, std::string_view tag = "app", size_t padding = 0) {
    Lines records;
    for (int n = first; n <= last; ++n) records.push_back(fmt::format(R"({{"n":{},"p":"{:{}}"}})", n, "", padding));
    feed(tag, records);
  }
  Lines sent() { return std::exchange(far.chunks, {}); }

  [[nodiscard]] const Source& sender() const {
    return std::ranges::find(far.roster->stations, Role::Sender, &Station::role)->source;
  }
  [[nodiscard]] std::optional<Backlog> backlog() const { return sender().backlog(clock.now()); }
  double waiting() { return metric({"lagline_buffer_records{"}); }
  double dropped(const std::string& reason = "") { return metric({"dropped_total", "\"out\"", reason}); }
  bool books_balance() {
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
