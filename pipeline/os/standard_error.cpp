#include "pipeline/os/standard_error.h"

#include <unistd.h>

#include "formats/instant.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

void write_line_to_standard_error(std::string_view line) {
  constexpr size_t kMaxKept = 1 << 20;
  static std::string kept;
  static uint64_t skipped = 0;

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(kept.empty() ? 1 : 0);
  if (kept.size() > kMaxKept) {
    ++skipped;
  } else {
    if (skipped > 0) kept += fmt::format("{} log lines were skipped\n", std::exchange(skipped, 0));
    kept.append(line) += '\n';
  }
  try {
    const auto give_up = [&] { return std::chrono::steady_clock::now() >= deadline; };
    kept.erase(0, write_lines(STDERR_FILENO, kept, "standard error", give_up));
  } catch (const Error&) {
    kept.clear();  // there is nowhere to report it
  }
}

}  // namespace lagline
