#pragma once

#include "formats/field_path.h"
#include "formats/json.h"
#include "pipeline/status/path_monitor.h"
#include "tests/pipeline/buffer_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {

/// For looking at incidents, outputs and senders, with the default late_after of 30 s.
struct PathRig : BufferRig {
  PathRig() { disk = &memory; }
  ~PathRig() { crash(); }

  /// A second at a time, as the path monitor would see it.
  void wait(Duration time, const std::function<void()>& each_second = {}) {
    for (; time > Duration::zero(); time -= std::chrono::seconds(1)) {
      if (each_second) each_second();
      pass(std::chrono::seconds(1));
    }
  }

  std::string field(std::string_view path) {
    Arena arena;
    const Value* value = FieldPath(path).find(parse_json(status(), arena));
    return value != nullptr ? to_text(*value) : "";
  }
  Duration incompleteness(int output = 0) {
    return clock.now() - at(field(fmt::format("$.outputs[{}].complete_until", output)));
  }

  /// "id subject status cause" for each.
  Lines open_incidents() {
    Lines lines;
    for (const Incident& each : monitor().incidents().open()) {
      const Finding& finding = each.finding;
      lines.push_back(fmt::format("{} {} {} {}", each.id, finding.subject, name_of(finding.status), finding.cause));
    }
    return lines;
  }
  PathMonitor& monitor() { return *components().path_monitor; }

  MemoryDisk memory;
};

}  // namespace lagline::test
