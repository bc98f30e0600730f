#include "pipeline/engine/committer.h"

namespace lagline {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(200);
constexpr Duration kRetentionInterval = std::chrono::seconds(1);

}  // namespace

Committer::~Committer() {
  closing_ = true;
  store_.interrupt_wait();
  if (thread_.joinable()) thread_.join();
}

void Committer::start() {
  thread_ = std::thread([this] { run(); });
}

void Committer::sync() {
  while (!stopping_) {
    if (try_commit()) return;
    std::this_thread::sleep_for(kRetryInterval);
  }
  store_.commit();
}

void Committer::run() {
  auto next_retention = std::chrono::steady_clock::now();
  while (!closing_) {
    if (try_commit()) {
      store_.wait_for_work(kRetentionInterval);
    } else {
      std::this_thread::sleep_for(kRetryInterval);
    }
    if (const auto now = std::chrono::steady_clock::now(); now >= next_retention) {
      expire();
      next_retention = now + kRetentionInterval;
    }
  }
}

bool Committer::try_commit() {
  const Instant began = clock_.now();
  try {
    store_.commit();
  } catch (const Error& error) {
    watch_.note_failure(began, error.what());
    report(error);
    return false;
  }
  if (watch_.note_commit(began, clock_.now())) reporter_.log(LogLevel::Info, "the disk works again");
  return true;
}

void Committer::expire() {
  try {
    store_.expire();
  } catch (const Error& error) {
    report(error);
  }
}

void Committer::report(const Error& error) {
  reporter_.count_event("disk_error", 1, [&] { return fmt::format("{}; trying again", error.what()); });
}

}  // namespace lagline
