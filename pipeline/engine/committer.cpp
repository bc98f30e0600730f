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
    roster_.set_disk_fault(error.what());
    reporter_.count_event("disk_error", 1, [&] { return fmt::format("{}; trying again", error.what()); });
    return false;
  }
  if (step == &Store::commit && failing_.exchange(false)) {
    roster_.set_disk_fault("");
    reporter_.log(LogLevel::Info, "the disk works again");
  }
  return true;
}

}  // namespace lagline
