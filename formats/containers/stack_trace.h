#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lagline {

/// Tells where stack traces start and end in a series of lines.
class TraceDetector {
 public:
  enum class Role { Outside, First, Middle, Last };
  /// A bit for each step of each language that the open trace may be at. It is 0 outside a trace, and is stored.
  using State = uint32_t;

  /// For all languages.
  TraceDetector() = default;
  /// Takes names such as java and py, or all, or none. Throws Error.
  explicit TraceDetector(std::span<const std::string> languages);

  /// The line may still have its LF or CRLF.
  Role advance(std::string_view line, State& state) const;

 private:
  State allowed_ = ~State{0};
};

}  // namespace lagline
