#include "plugins/input/tail/helper_thread.h"

namespace lagline::tail {
namespace {

constexpr Duration kTimeToCountAsBlocked = 2 * HelperThread::kLongestSleep;
constexpr Duration kWorkInterval = std::chrono::milliseconds(10);

}  // namespace

void HelperThread::note_poll(bool may_block_after_it) {
  if (failure_) std::rethrow_exception(failure_);
  ++polls_;
  may_be_blocked_ = may_block_after_it;
}

void HelperThread::run(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  for (bool is_blocked = false; !failure_;) {
    const uint64_t polls_before = polls_;
    const Duration pause = is_blocked ? kWorkInterval : kTimeToCountAsBlocked;
    if (stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
    is_blocked = may_be_blocked_ && polls_ == polls_before;
    try {
      if (is_blocked) work_();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
}

}  // namespace lagline::tail
