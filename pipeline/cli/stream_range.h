#pragma once

#include "pipeline/cli/progress.h"
#include "pipeline/engine/topology.h"
#include "pipeline/storage/store.h"
#include "pipeline/stream/stream.h"

namespace lagline {

struct TimeRange {
  Instant from = Instant::min();
  Instant to = Instant::max();

  /// From the text of --from and --to: each a time, or an age such as 2h. Throws an Error that names the flag.
  static TimeRange parse(const std::optional<std::string>& from, const std::optional<std::string>& to,
                         const TimeZone& zone, Instant now);
};

[[noreturn]] void fail_for_no_stream();

/// The config's stream of this name, or with an empty name its only one. Throws Error.
Stream& choose_stream(std::string_view name, const Topology& topology);

/// Opens an embedded stream as of its last commit, and returns the store that it then needs. A Kafka stream needs none.
/// Throws Error, also for any other kind.
std::unique_ptr<Store> open_for_reading(Stream& stream, const Topology& topology);

/// For a command: the records that arrived in such a stream within a range of time, the oldest first.
/// It seeks, and disturbs no daemon. Everything here throws Error.
class StreamRange {
 public:
  StreamRange(Stream& stream, const Clock& clock, TimeRange range, FieldSelection fields);

  /// Some records, which are valid until the next call. Empty at the end.
  std::span<const StreamRecord> next();
  /// Likewise, with what other programs wrote as bytes turned into objects.
  std::span<const StreamRecord> next_objects();
  /// Counts a record that those gave.
  void count(const StreamRecord& record, Progress& progress) const;
  /// How many records it has had to skip, because they were damaged or expired meanwhile.
  [[nodiscard]] uint64_t lost() const;

 private:
  const TimeRange range_;
  const bool is_embedded_;
  Reporter reporter_;
  const std::unique_ptr<StreamReader> reader_;
  const uint64_t total_;
  std::optional<Instant> first_;

  Arena arena_;
  std::vector<StreamRecord> records_;
  std::vector<StreamRecord> objects_;
};

}  // namespace lagline
