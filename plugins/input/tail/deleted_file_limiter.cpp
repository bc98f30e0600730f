#include "plugins/input/tail/deleted_file_limiter.h"

#include <condition_variable>

#include "formats/text.h"
#include "formats/units.h"

namespace lagline::tail {
namespace {

constexpr Duration kGuardInterval = std::chrono::milliseconds(250);

}  // namespace

void DeletedFileLimiter::run(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, kGuardInterval, [&] { return stop.stop_requested(); })) {
    for (const auto& deleted : gauge_.give_up_deleted_beyond(options_.max_deleted_size->bytes)) give_up(deleted);
  }
}

void DeletedFileLimiter::give_up(const UnreadGauge::Deleted& deleted) {
  const uint64_t end = deleted.file->extent(deleted.size).size;
  const uint64_t lines = count_lines(*deleted.file, deleted.offset, end, options_.charsets);
  deleted.file->close();
  reporter_.count_dropped("deleted_unread", lines, [&] {
    return fmt::format("gave up {} unread lines ({}) of a deleted {}, to keep within max_deleted_size", lines,
                       describe_size(deleted.unread()), printable(deleted.path));
  });
}

}  // namespace lagline::tail
