#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "pipeline/flow/backpressure_span.h"

namespace lagline {

/// Whether commits are failing or slow. Any thread may use it.
class DiskWatch {
 public:
  void note_failure(Instant began, std::string fault) {
    const std::lock_guard lock(mutex_);
    failing_since_ = failing_since_.value_or(began);
    fault_ = std::move(fault);
  }

  /// Returns true if it ends a run of failures.
  bool note_commit(Instant began, Instant ended) {
    const std::lock_guard lock(mutex_);
    began = failing_since_.value_or(began);
    slow_commits_.add({began, ended, ended - began});
    fault_.clear();
    return std::exchange(failing_since_, std::nullopt).has_value();
  }

  /// Why commits are failing; empty while they work.
  [[nodiscard]] std::string fault() const {
    const std::lock_guard lock(mutex_);
    return fault_;
  }

  [[nodiscard]] std::vector<BackpressureSpan> slow_commits() const {
    const std::lock_guard lock(mutex_);
    return slow_commits_.all();
  }

 private:
  mutable std::mutex mutex_;
  std::string fault_;
  std::optional<Instant> failing_since_;
  BackpressureHistory slow_commits_;
};

}  // namespace lagline
