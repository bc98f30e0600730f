#pragma once

// What a plugin offers to `lagline test`, which configures it but never starts it.

#include "pipeline/plugin/source.h"

namespace lagline {

/// A source that parses lines.
class SampleReader {
 public:
  struct Sample {
    std::span<const std::string> lines;
    std::optional<std::string> path;  // of the file that they stand for
  };

  virtual ~SampleReader() = default;

  /// Emits what it would if it had read the lines, and opens no file or port. Throws Error.
  virtual void read_sample(const Sample& sample, Emitter& emitter) = 0;
};

/// A filter that adds what its service has looked up.
class LookupFilter {
 public:
  virtual ~LookupFilter() = default;

  /// Makes it add these fields, as if it had looked them up. The object must last as long as the filter is used.
  virtual void assume_answer(const Value& object) const = 0;
  /// What records get from it without that, as the end of a sentence.
  [[nodiscard]] virtual std::string_view without_answer() const = 0;
};

}  // namespace lagline
