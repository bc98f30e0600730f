#include "pipeline/cli/cat_command.h"

#include <thread>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/cli/stream_scan.h"

namespace lagline {
namespace {

constexpr Duration kFollowInterval = std::chrono::milliseconds(250);

/// Takes a number, or a name as reports print it.
uint32_t parse_shard(std::string_view text) {
  constexpr std::string_view kPrefix = "shardId-";
  const std::optional<int64_t> number = parse_integer(text.substr(text.starts_with(kPrefix) ? kPrefix.size() : 0));
  if (!number || *number < 0 || *number > INT32_MAX)
    fail("--shard: \"{}\" is neither a number nor a name like {}", printable(text), shard_id(0));
  return static_cast<uint32_t>(*number);
}

class RecordPrinter {
 public:
  RecordPrinter(const CatCommand& command, const Host& host)
      : shard(command.shard ? std::optional(parse_shard(*command.shard)) : std::nullopt),
        range(TimeRange::parse(command.from, command.to, TimeZone::local(), host.clock.now())),
        with_metadata_(command.with_metadata),
        host_(host) {}

  const std::optional<uint32_t> shard;
  const TimeRange range;

  void print(std::span<const StreamRecord> records, const Stream& stream) const {
    std::string out;
    for (const StreamRecord& record : records) {
      if (shard && *shard != record.shard) continue;
      Arena arena;
      append_json(out, with_metadata_ ? metadata_of(record, stream, arena) : record.data);
      out += '\n';
    }
    host_.print(out);
  }

 private:
  static Value metadata_of(const StreamRecord& record, const Stream& stream, Arena& arena) {
    Record line(arena, {});
    line.set_text("shard", shard_id(record.shard));
    line.set_text("sequence_number", stream.sequence_number(record.shard, record.index));
    line.set_text("arrival", to_iso8601(record.arrival));
    line.set("partition_key", record.partition_key.empty() ? Value() : Value::text(record.partition_key));
    line.set_text("tag", record.tag);
    line.set_text("time", to_iso8601(record.time));
    line.set("data", record.data);
    if (record.metadata != nullptr) line.set("metadata", *record.metadata);
    return line.object();
  }

  const bool with_metadata_;
  const Host& host_;
};

void print_one(std::string_view sequence, const EmbeddedStream& stream, const RecordPrinter& printer) {
  std::optional<uint64_t> index;
  for (uint32_t shard = 0; !index && shard < stream.shard_map()->shards().size(); ++shard)
    index = stream.index_of(sequence, shard);
  if (!index) fail("--sequence: {} is no sequence number of stream {}", printable(sequence), stream.name());
  Arena arena;
  std::vector<StreamRecord> records;
  if (const auto frame = LogReader(stream.log(), LogReader::seek_index(stream.log(), *index)).next(arena))
    decode_stream_frame(*frame, FieldSelection::all(), arena, records);
  std::erase_if(records, [&](const StreamRecord& record) { return stream.sequence_number_of(record) != sequence; });
  if (records.empty()) fail("stream {} does not hold the record {}; it may have expired", stream.name(), sequence);
  printer.print(records, stream);
}

}  // namespace

LogReader::Losses CatCommand::run_on_embedded(const EmbeddedStream& stream, const Topology& topology) const {
  const Host& host = topology.host();
  const RecordPrinter printer(*this, host);
  if (const size_t count = stream.shard_map()->shards().size(); printer.shard && *printer.shard >= count)
    fail("stream {} has no shard {}; its last is {}", stream.name(), *printer.shard, count - 1);
  if (sequence) {
    print_one(*sequence, stream, printer);
    return {};
  }
  StreamScan scan{.position = LogReader::seek(stream.log(), follows && !from ? Instant::max() : printer.range.from),
                  .range = printer.range};
  const auto print_from = [&](const EmbeddedStream& latest) {
    return scan.run(latest, [&](std::span<const StreamRecord> records) { printer.print(records, latest); });
  };
  Reporter reporter("stream:" + stream.name(), "stream", "stream", host.clock);
  for (bool goes_on = print_from(stream) && follows; goes_on && scan.losses.damaged_records == 0;) {
    std::this_thread::sleep_for(kFollowInterval);
    // Only the journal says what has been committed since.
    Store store(host.disk, topology.root_dir(), host.clock, Store::Access::Snapshot);
    EmbeddedStream newer;
    newer.define(stream.settings(), host.clock, reporter);
    newer.open(store);
    goes_on = print_from(newer);
  }
  return scan.losses;
}

void CatCommand::run_on_kafka(Stream& stream, const Host& host) const {
  if (sequence || follows) fail("--sequence and --follow need an embedded stream, and {} is in Kafka", stream.name());
  const RecordPrinter printer(*this, host);
  StreamRange input(stream, host.clock, printer.range, FieldSelection::all());
  Progress progress;
  for (std::span<const StreamRecord> records; !(records = input.next_objects()).empty();) {
    printer.print(records, stream);
    for (const StreamRecord& record : records) input.count(record, progress);
  }
}

}  // namespace lagline
