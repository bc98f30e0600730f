#include "pipeline/cli/stream_command.h"

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/buffer/buffer_log.h"
#include "pipeline/cli/stream_range.h"
#include "pipeline/cli/stream_scan.h"
#include "pipeline/storage/store.h"
#include "pipeline/stream/catalog.h"
#include "pipeline/stream/consumer.h"
#include "pipeline/text_table.h"

namespace lagline {
namespace {

/// Calls `visit` with the records of each frame, and returns what could not be read.
template <class Visit>
LogReader::Losses scan_all(const EmbeddedStream& stream, FieldSelection fields, Visit visit) {
  StreamScan scan{LogReader::seek(stream.log(), Instant::min()), std::move(fields)};
  scan.run(stream, visit);
  return scan.losses;
}

std::vector<std::string> problems_in(const LogReader::Losses& losses, const EmbeddedStream& stream) {
  std::vector<std::string> problems;
  for (const Damage& damage : losses.damage) problems.push_back(damage.to_string());
  if (losses.damaged_records > 0) {
    problems.push_back(
        fmt::format("{} records of stream {} are damaged or missing", losses.damaged_records, stream.name()));
  }
  return problems;
}

TableRow summary_of(const EmbeddedStream& stream) {
  const SegmentedLog& log = stream.log();
  const LogPosition first = LogReader::seek(log, Instant::min());
  const std::optional<FrameHeader> oldest = LogReader(log, first).next_header();
  const LogEnd end = log.end();
  return {stream.name(),
          std::to_string(stream.shard_map()->open_shards().size()),
          std::to_string(end.position.index - first.index),
          describe_size(end.position.offset - first.offset),
          oldest ? to_iso8601(oldest->time) : "-",
          oldest ? to_iso8601(end.newest) : "-"};
}

std::string list(std::span<EmbeddedStream* const> streams) {
  std::vector<TableRow> rows{{"stream", "shards", "records", "size", "oldest arrival", "newest arrival"}};
  for (const EmbeddedStream* stream : streams) rows.push_back(summary_of(*stream));
  std::string out;
  append_table(out, rows, "lrrrll");
  return out;
}

LogReader::Losses describe_stream(EmbeddedStream* stream, const Store& store, const Host& host) {
  const std::vector<Shard> shards = stream->shard_map()->shards();
  std::vector<uint64_t> counts(shards.size());
  LogReader::Losses losses = scan_all(*stream, {}, [&](std::span<const StreamRecord> records) {
    for (const StreamRecord& record : records) {
      if (record.shard < counts.size()) ++counts[record.shard];
    }
  });
  std::vector<TableRow> shard_rows{{"shard", "state", "records", "first hash key", "last hash key"}};
  for (uint32_t i = 0; i < shards.size(); ++i) {
    shard_rows.push_back({shard_id(i), shards[i].closed ? "closed" : "open", std::to_string(counts[i]),
                          to_decimal(shards[i].first), to_decimal(shards[i].last)});
  }
  std::string out = list({&stream, 1}) + '\n';
  append_table(out, shard_rows, "llrrr");

  std::vector<TableRow> consumer_rows{{"consumer", "unread records"}};
  const uint64_t end = stream->log().end().position.index;
  for (const auto& [name, entry] : store.get_all(Consumer::key_prefix(stream->name()))) {
    const uint64_t read = EmbeddedStream::decode_position(ByteReader(entry).text()).index;
    consumer_rows.push_back({printable(name), std::to_string(end - std::min(read, end))});
  }
  if (consumer_rows.size() > 1) append_table(out += '\n', consumer_rows, "lr");
  host.print(out);
  return losses;
}

/// The Kafka stream that `cat` is to read, if it is one.
Stream* choose_kafka_stream(const Topology& topology, const StreamCommand& command) {
  for (const auto& stream : topology.streams()) {
    const bool is_meant = stream->name() == command.name || (command.name.empty() && topology.streams().size() == 1);
    if (is_meant && stream->resuming() == Stream::Resuming::ByGroup) return stream.get();
  }
  return nullptr;
}

LogReader::Losses verify(const EmbeddedStream& stream, const Host& host) {
  uint64_t intact = 0;
  LogReader::Losses losses = scan_all(stream, FieldSelection::all(), [&](auto records) { intact += records.size(); });
  host.print(fmt::format("{}: {} records are intact\n", stream.name(), intact));
  return losses;
}

/// Returns the problems, a line each.
std::string verify_buffers(Store& store, const Host& host) {
  const std::map<std::string, BufferLog::Inspection> buffers = BufferLog::inspect_all(store);
  const Store afterwards(host.disk, store.root(), host.clock, Store::Access::Snapshot);
  std::string problems;
  for (const auto& [name, found] : buffers) {
    host.print(fmt::format("buffer {}: {} records are intact\n", name, found.intact));
    // A running daemon removes what it has sent, and finds any damage itself.
    if (BufferLog::cursor_of(afterwards, name) != BufferLog::cursor_of(store, name)) continue;
    for (const Damage& damage : found.damage) problems += damage.to_string() + '\n';
    if (found.lost > 0) problems += fmt::format("{} records of buffer {} are damaged or missing\n", found.lost, name);
  }
  return problems;
}

std::vector<EmbeddedStream*> choose_streams(const Catalog& catalog, const StreamCommand& command) {
  std::vector<EmbeddedStream*> chosen;
  std::vector<std::string_view> names;
  for (const auto& [name, stream] : catalog.streams()) {
    names.emplace_back(stream->name());
    if (command.name.empty() || command.name == stream->name()) chosen.push_back(stream);
  }
  if (chosen.empty() && !command.name.empty()) {
    fail("there is no embedded stream {}{}", printable(command.name), suggestion(command.name, names));
  }
  if (chosen.size() > 1 && command.action == StreamCommand::Action::Cat) fail("name one stream: {}", join(names, ", "));
  return chosen;
}

}  // namespace

void StreamCommand::run(const Topology& topology) const {
  const Host& host = topology.host();
  if (Stream* remote = action == Action::Cat ? choose_kafka_stream(topology, *this) : nullptr)
    return cat.run_on_kafka(*remote, host);
  if (host.disk.list(topology.root_dir()).empty())
    log(LogLevel::Warn, "nothing is stored in {} yet", topology.root_dir());
  Store store(host.disk, topology.root_dir(), host.clock, Store::Access::Snapshot);
  for (const auto& stream : topology.streams()) {
    stream->open(store);
    if (action == Action::List && stream->resuming() != Stream::Resuming::Exactly) {
      log(LogLevel::Warn, "stream {} is not embedded, so it is not listed", stream->name());
    }
  }
  const Catalog catalog(store, host.clock, topology.streams());
  const std::vector<EmbeddedStream*> streams = choose_streams(catalog, *this);
  if (action == Action::Cat && streams.empty()) {
    if (topology.streams().empty()) fail_for_no_stream();
    fail("no stream is embedded; cat reads only those, and a Kafka stream that you name");
  }

  std::string problems;
  for (const Damage& damage : store.journal_damage()) problems += damage.to_string() + '\n';
  if (action == Action::List) {
    host.print(list(streams));
    for (const auto& each : catalog.describe_unconfigured()) log(LogLevel::Warn, "{}", each.sentence);
  }
  for (EmbeddedStream* stream : streams) {
    if (action == Action::Describe && stream != streams.front()) host.print("\n");
    LogReader::Losses losses;
    switch (action) {
      case Action::List: break;
      case Action::Describe: losses = describe_stream(stream, store, host); break;
      case Action::Cat: losses = cat.run_on_embedded(*stream, topology); break;
      case Action::Verify: losses = verify(*stream, host); break;
    }
    for (const std::string& problem : problems_in(losses, *stream)) problems += problem + '\n';
  }
  if (action == Action::Verify && name.empty()) problems += verify_buffers(store, host);
  if (!problems.empty()) fail("{}", trim(problems));
}

}  // namespace lagline
