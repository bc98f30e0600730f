#include "pipeline/buffer/fluentd_chunks.h"

#include <filesystem>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/os/glob.h"

namespace lagline {

void report_fluentd_chunks(const std::string& path, const Reporter& reporter) {
  if (path.empty()) return;
  // A chunk's name holds b or q, for staged or queued, and then its id.
  std::string id = "[bq]";
  for (int digit = 0; digit < 31; ++digit) id += "[0-9a-f]";

  const size_t star = path.find('*');
  const std::string stem = escape_glob(path.substr(0, star));
  const std::string pattern = star != std::string::npos ? stem + "*" + id + "*" : stem + "{/,/worker*/,.}*" + id + "*";
  uint64_t chunks = 0;
  uint64_t bytes = 0;
  for (const std::string& file : expand_glob(pattern)) {
    std::error_code unreadable;
    const uint64_t size = std::filesystem::file_size(file, unreadable);
    if (unreadable || size == 0 || file.ends_with(".meta")) continue;
    ++chunks;
    bytes += size;
  }
  if (chunks == 0) return;
  reporter.log(
      LogLevel::Warn,
      "fluentd has left {} unsent {} ({}) at {}, which lagline neither sends nor touches; to deliver them, run "
      "fluentd once more with --without-source and flush_at_shutdown true",
      chunks, chunks == 1 ? "chunk" : "chunks", describe_size(bytes), printable(path));
}

}  // namespace lagline
