#include "pipeline/engine/own_log.h"

#include "pipeline/log_settings.h"
#include "pipeline/os/waker.h"

namespace lagline {
namespace {

// Whoever logs cannot be made to wait: it may be the very output that these lines are waiting for.
constexpr size_t kMaxWaitingLines = 10'000;

std::string tag_for(LogLevel level) { return fmt::format("fluent.{}", kLogLevelNames[static_cast<size_t>(level)]); }

}  // namespace

OwnLog::~OwnLog() {
  if (emitter_ != nullptr) listen_to_log({});
}

void OwnLog::start(Emitter& emitter) {
  emitter_ = &emitter;
  listen_to_log([this](LogLevel level, std::string_view text) {
    // A warning that nothing takes the tag would be one more line to take.
    if (router_.destination_of(tag_for(level)) == nullptr) return;
    const std::lock_guard lock(mutex_);
    if (lines_.size() == kMaxWaitingLines) return reporter_.count_dropped("log_overflow", 1);
    lines_.push_back({clock_.now(), level, std::string(text)});
    emitter_->waker().wake();
  });
}

Duration OwnLog::poll() {
  std::unique_lock lock(mutex_);
  const std::vector<Line> lines = std::exchange(lines_, {});
  lock.unlock();
  for (auto line = lines.begin(); line != lines.end();) {
    const LogLevel level = line->level;
    Batch batch(tag_for(level));
    for (; line != lines.end() && line->level == level; ++line) batch.add(line->time).set_text("message", line->text);
    emitter_->emit(std::move(batch));
  }
  return kSleepUntilWoken;
}

std::vector<std::string> OwnLog::tags() const {
  std::vector<std::string> all;
  for (size_t level = 0; level < kLogLevelNames.size(); ++level) all.push_back(tag_for(static_cast<LogLevel>(level)));
  return all;
}

void OwnLog::stop() {
  listen_to_log({});
  poll();
  emitter_ = nullptr;
}

}  // namespace lagline
