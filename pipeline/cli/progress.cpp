#include "pipeline/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1B[K";

}  // namespace

Progress::Progress() : on_terminal_(::isatty(STDERR_FILENO) == 1), due_(std::chrono::steady_clock::now() + 500ms) {}

void Progress::show(std::optional<double> share_done) {
  const std::string share = share_done ? fmt::format(", {:.0f}%", 100 * std::clamp(*share_done, 0.0, 1.0)) : "";
  std::fputs(fmt::format("{}{} records read{}", kEraseLine, records_, share).c_str(), stderr);
  shown_ = true;
  due_ = std::chrono::steady_clock::now() + 200ms;
}

void Progress::erase() {
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace lagline
