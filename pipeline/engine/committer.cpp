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
    if (attempt(&Store::commit)) return;
  }
  store_.commit();
}

void Committer::run() {
  auto next_retention = std::chrono::steady_clock::now();
  while (!closing_) {
    if (attempt(&Store::commit)) store_.wait_for_work(kRetentionInterval);
    if (const auto now = std::chrono::steady_clock::now(); now >= next_retention) {
      attempt(&Store::expire);
      next_retention = now + kRetentionInterval;
    }
  }
}

bool Committer::attempt(void (Store::*step)()) {
  try {
    (store_.*step)();
  } catch (const Error& error) {
    failing_ = true;
    reporter_.count_event("disk_error", 1, [&] { return fmt::format("{}; trying again", error.what()); });
    std::this_thread::sleep_for(kRetryInterval);
    return false;
  }
  if (step == &Store::commit && failing_.exchange(false)) reporter_.log(LogLevel::Info, "the disk works again");
  return true;
}

}  // namespace lagline
