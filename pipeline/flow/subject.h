#pragma once

#include <cstdint>
#include <string>

#include "formats/value.h"

namespace lagline {

/// Something on the records' path that has a history and slow records of its own.
struct Subject {
  enum class Kind : uint8_t { Source, Sender, Output, Report, Group };

  Kind kind;
  std::string name;    // a plugin's id, a sender's name, or a group's values; empty for a report
  std::string report;  // of a report or a group

  /// Never 0. It holds only within one process.
  [[nodiscard]] uint64_t id() const { return id_of(kind, name, report); }
  static uint64_t id_of(Kind kind, std::string_view name, std::string_view report = {});

  /// The parameters that name it in the dashboard's API, as in {"report": "latency", "group": "cart"}.
  [[nodiscard]] Value address(Arena& arena) const;
  static std::string_view parameter_of(Kind kind);
};

}  // namespace lagline
