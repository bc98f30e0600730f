#include "pipeline/cli/stream_scan.h"

namespace lagline {

bool StreamScan::run(const EmbeddedStream& stream, const std::function<void(std::span<const StreamRecord>)>& visit) {
  LogReader reader(stream.log(), position);
  const uint64_t end = stream.log().end().position.index;
  Progress progress;
  const auto share_done = [&] {
    return static_cast<double>(reader.position().index - position.index) / static_cast<double>(end - position.index);
  };
  Arena arena;
  std::vector<StreamRecord> records;
  bool is_in_range = true;
  for (; const auto frame = reader.next(arena); arena.clear(), records.clear()) {
    is_in_range = frame->header.time < range.to;
    if (!is_in_range) break;
    losses.damaged_records += decode_stream_frame(*frame, fields, arena, records);
    if (frame->header.time >= range.from) visit(records);
    progress.count(share_done, records.size());
  }
  position = reader.position();
  const LogReader::Losses more = reader.take_losses();
  losses.damaged_records += more.damaged_records;
  losses.damage.insert(losses.damage.end(), more.damage.begin(), more.damage.end());
  if (more.expired_records > 0)
    log(LogLevel::Warn, "{} records of stream {} expired while it was being read", more.expired_records, stream.name());
  return is_in_range;
}

}  // namespace lagline
