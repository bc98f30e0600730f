#pragma once

#include <mutex>

#include "pipeline/engine/router.h"
#include "pipeline/plugin/source.h"

namespace lagline {

/// Emits the daemon's own log as records with the tags fluent.info, fluent.warn and so on.
class OwnLog final : public Source {
 public:
  OwnLog(const Router& router, Reporter& reporter, const Clock& clock)
      : router_(router), reporter_(reporter), clock_(clock) {}
  ~OwnLog() override;

  void start(Emitter& emitter) override;
  Duration poll() override;
  void drain() override { poll(); }
  void stop() override;
  [[nodiscard]] std::vector<std::string> tags() const override;

 private:
  struct Line {
    Instant time;
    LogLevel level;
    std::string text;
  };

  const Router& router_;
  Reporter& reporter_;
  const Clock& clock_;
  Emitter* emitter_ = nullptr;  // while it listens

  std::mutex mutex_;
  std::vector<Line> lines_;
};

}  // namespace lagline
