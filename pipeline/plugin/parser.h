#pragma once

#include <functional>
#include <span>

#include "pipeline/batch.h"
#include "pipeline/plugin/schema.h"

namespace lagline {

/// The plugin in a <parse> section.
class Parser : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Parser;

  struct BadLine {
    size_t index;
    std::string_view reason;  // what to count it under: unmatched_line or bad_time
    std::string_view cause;   // for people
  };
  using OnBadLine = std::function<void(const BadLine&)>;

  /// Adds the records in `lines` to `batch`, and tells `on_bad_line` of each line that it cannot read, in order.
  /// Records may view the lines, which must last as long as the batch. Any thread may call it, and several at once.
  virtual void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const = 0;
};

}  // namespace lagline
