#pragma once

#include "pipeline/buffer/chunk_keys.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// What an output's buffer is like where its <buffer> does not say.
struct BufferDefaults {
  std::vector<std::string> chunk_keys;
  std::optional<Duration> timekey;
  std::optional<ByteSize> chunk_limit_size;
  /// Where fluentd keeps this output's chunks unless told otherwise; empty if in memory.
  std::string fluentd_path;
  /// It only stands in for a commit that a remote service cannot join: it sends at once, and soon tries again.
  bool is_a_relay = false;
  /// Its sends wait for no peer, so a stop puts no time limit on them.
  bool is_local = false;
  /// timekey_use_utc is true unless it, or timekey_zone, is given.
  bool has_utc_slots = false;
};

/// The retry_* options of <buffer>.
struct RetryOptions {
  enum class Type { ExponentialBackoff, Periodic };

  Type type = Type::ExponentialBackoff;
  Duration wait{};
  double base = 0;
  std::optional<Duration> max_interval;
  bool randomize = true;
  std::optional<Duration> timeout;
  std::optional<int64_t> max_times;
  bool forever = false;
  double secondary_threshold = 0;

  static void describe(Schema<RetryOptions>& s);
};

/// The <buffer> section.
struct BufferOptions {
  enum class Type { File, FileSingle, Memory };
  enum class FlushMode { Default, Lazy, Interval, Immediate };
  enum class Overflow { ThrowException, Block, DropOldestChunk };

  std::optional<std::vector<std::string>> key_names;
  std::optional<Type> type;
  std::optional<std::string> path;
  std::optional<Duration> timekey;
  Duration timekey_wait{};
  bool timekey_use_utc = false;
  std::optional<TimeZone> timekey_zone;
  std::optional<ByteSize> chunk_limit_size;
  std::optional<int64_t> chunk_limit_records;
  double chunk_full_threshold = 0;
  std::optional<ByteSize> total_limit_size;
  std::optional<int64_t> queue_limit_length;
  std::optional<int64_t> queued_chunks_limit_size;
  FlushMode flush_mode = FlushMode::Default;
  Duration flush_interval{};
  int64_t flush_thread_count = 1;
  std::optional<bool> flush_at_shutdown;
  Overflow overflow_action = Overflow::ThrowException;
  bool disable_chunk_backup = false;
  RetryOptions retry;

  ChunkKeys keys;  // from complete()

  static void describe(Schema<BufferOptions>& s);

  /// Settles the keys, the flush mode, flush_at_shutdown and every limit. `setup` is the section's. Throws Error.
  void complete(const BufferDefaults& defaults, bool has_secondary, const Setup& setup);

  [[nodiscard]] bool in_memory() const { return type == Type::Memory; }

 private:
  void complete_keys(const BufferDefaults& defaults, const Setup& setup);
  void complete_limits(const BufferDefaults& defaults);
};

}  // namespace lagline
