#include "pipeline/buffer/options.h"

namespace lagline {

void RetryOptions::describe(Schema<RetryOptions>& s) {
  using Self = RetryOptions;
  s.option("retry_type", &Self::type)
      .one_of({"exponential_backoff", "periodic"})
      .defaults_to("exponential_backoff")
      .help("Whether the wait between tries grows.");
  s.option("retry_wait", &Self::wait).defaults_to("1s").at_least("1ms").help("The wait after the first failure.");
  s.option("retry_exponential_backoff_base", &Self::base).defaults_to("2").at_least("1").help("How fast it grows.");
  s.option("retry_max_interval", &Self::max_interval)
      .at_least("1ms")
      .help("The longest wait. By default 30s, unless there is a retry_max_times.");
  s.option("retry_randomize", &Self::randomize).defaults_to("true").help("Vary each wait by up to an eighth.");
  s.option("retry_timeout", &Self::timeout)
      .help(
          "After failing for this long, the queue goes to <secondary>, or is set aside on disk. By default 72h if "
          "there "
          "is a <secondary>, and otherwise never.");
  s.option("retry_max_times", &Self::max_times).at_least("0").help("Likewise after this many retries.");
  s.option("retry_forever", &Self::forever).defaults_to("false").help("Lift both of those limits.");
  s.option("retry_secondary_threshold", &Self::secondary_threshold)
      .defaults_to("0.8")
      .at_least("0")
      .at_most("1")
      .help("The share of the time for retries after which <secondary> takes over.");
}

void BufferOptions::describe(Schema<BufferOptions>& s) {
  using Self = BufferOptions;
  s.from_fluentd();
  s.argument("chunk keys", &Self::key_names).help("What divides chunks: tag, time and fields. [] for none.");
  s.option("@type", &Self::type)
      .alias("type")
      .one_of({"file", "file_single", "memory"})
      .help("Where records wait. The default is file: on disk, under root_dir.");
  s.option("path", &Self::path).help("Names a buffer that has no @id. Chunks that fluentd left there are reported.");
  s.option("timekey", &Self::timekey).at_least("1s").help("The length of a time slot, with the chunk key time.");
  s.option("timekey_wait", &Self::timekey_wait).defaults_to("10m").help("How long after its end a slot is sent.");
  s.option("timekey_use_utc", &Self::timekey_use_utc).defaults_to("false").help("Reckon slots in UTC.");
  s.option("timekey_zone", &Self::timekey_zone).help("The zone of the slots, in place of the process's.");
  s.option("chunk_limit_size", &Self::chunk_limit_size)
      .at_least("1")
      .help("The most bytes in a chunk. By default 256m on disk and 8m in memory.");
  s.option("chunk_limit_records", &Self::chunk_limit_records).at_least("1").help("The most records in a chunk.");
  s.option("chunk_full_threshold", &Self::chunk_full_threshold)
      .defaults_to("0.95")
      .at_least("0")
      .at_most("1")
      .help("The share of chunk_limit_size at which a chunk is sent.");
  s.option("total_limit_size", &Self::total_limit_size)
      .at_least("1")
      .help("The most bytes in the buffer. By default 64g on disk and 512m in memory.");
  s.option("queue_limit_length", &Self::queue_limit_length).at_least("1").help("The same limit, in whole chunks.");
  s.option("queued_chunks_limit_size", &Self::queued_chunks_limit_size)
      .at_least("1")
      .help("While this many chunks are queued, those that are due go on filling. By default flush_thread_count.");
  s.option("flush_mode", &Self::flush_mode)
      .one_of({"default", "lazy", "interval", "immediate"})
      .defaults_to("default")
      .help("When a chunk that is not full is sent. The default is lazy with the chunk key time, else interval.");
  s.option("flush_interval", &Self::flush_interval).defaults_to("60s").help("The age at which a chunk is sent.");
  s.option("flush_thread_count", &Self::flush_thread_count)
      .defaults_to("1")
      .at_least("1")
      .at_most("256")
      .help("How many chunks are sent at once. Above 1, they may arrive out of order.");
  s.option("flush_at_shutdown", &Self::flush_at_shutdown)
      .help("Try to send everything when stopping. True unless @type says file, or the output is file.");
  s.option("overflow_action", &Self::overflow_action)
      .one_of({"throw_exception", "block", "drop_oldest_chunk"})
      .defaults_to("throw_exception")
      .help("What a full buffer does. The first two both make the source wait.");
  s.option("disable_chunk_backup", &Self::disable_chunk_backup)
      .defaults_to("false")
      .help("Drop, and count, the chunks that would be set aside on disk.");
  s.include(&Self::retry);
}

void BufferOptions::complete(const BufferDefaults& defaults, bool has_secondary, const Setup& setup) {
  complete_keys(defaults, setup);
  complete_limits(defaults);

  const bool has_interval = setup.section().find("flush_interval") != nullptr;
  if (defaults.is_a_relay) {
    if (flush_mode == FlushMode::Default && !has_interval && !keys.timekey) flush_mode = FlushMode::Immediate;
    if (!retry.max_interval) retry.max_interval = std::max<Duration>(retry.wait, std::chrono::seconds(5));
  }
  if (!retry.timeout && has_secondary && !defaults.is_a_relay) retry.timeout = std::chrono::hours(72);
  // A limit on the number of tries is meant to last as long as their growing waits do.
  if (!retry.max_interval && !retry.max_times)
    retry.max_interval = std::max<Duration>(retry.wait, std::chrono::seconds(30));
  if (flush_mode == FlushMode::Default) {
    flush_mode = keys.timekey && !has_interval ? FlushMode::Lazy : FlushMode::Interval;
  } else if (flush_mode != FlushMode::Interval && has_interval) {
    fail_at(setup.where("flush_interval"), "flush_interval needs flush_mode interval");
  }
  // What fluentd would keep in memory is expected to be sent when it stops.
  if (!flush_at_shutdown) flush_at_shutdown = type ? in_memory() : defaults.fluentd_path.empty();
  if (path && in_memory()) setup.warn(setup.where("path"), "path has no effect on a memory buffer");
}

void BufferOptions::complete_keys(const BufferDefaults& defaults, const Setup& setup) {
  for (const std::string& name : key_names.value_or(defaults.chunk_keys)) {
    if (name == "tag") {
      keys.tag = true;
    } else if (name == "time") {
      if (!timekey) timekey = defaults.timekey;
      if (!timekey) fail_at(setup.section().at, "the chunk key time needs timekey, such as timekey 1h");
      if (timekey->count() % kNanosPerSecond != 0) fail_at(setup.where("timekey"), "timekey must be whole seconds");
      keys.timekey = timekey->count() / kNanosPerSecond;
    } else {
      located_at(setup.section().at, [&] { keys.fields.emplace_back(name); });
    }
  }
  const bool prefers_utc = defaults.has_utc_slots && setup.section().find("timekey_use_utc") == nullptr;
  keys.zone =
      timekey_use_utc ? TimeZone::utc() : timekey_zone.value_or(prefers_utc ? TimeZone::utc() : TimeZone::local());
  if (timekey && !keys.timekey) setup.warn(setup.where("timekey"), "timekey has no effect without <buffer time>");
}

void BufferOptions::complete_limits(const BufferDefaults& defaults) {
  constexpr uint64_t kMiB = 1 << 20;
  // So that a full buffer can send, or drop, a part of what it holds.
  constexpr uint64_t kFewestChunks = 4;
  if (!total_limit_size) total_limit_size = {(in_memory() ? 512 : 64 * 1024) * kMiB};
  if (!chunk_limit_size) {
    const ByteSize usual = defaults.chunk_limit_size.value_or(ByteSize{(in_memory() ? 8 : 256) * kMiB});
    chunk_limit_size = {std::min(usual.bytes, total_limit_size->bytes / kFewestChunks + 1)};
  }
  if (queue_limit_length) {
    const uint64_t chunk = chunk_limit_size->bytes;
    total_limit_size = {chunk * std::min<uint64_t>(*queue_limit_length, UINT64_MAX / chunk)};
  }
  if (!chunk_limit_records) chunk_limit_records = INT64_MAX;
  if (!queued_chunks_limit_size) queued_chunks_limit_size = flush_thread_count;
}

}  // namespace lagline
