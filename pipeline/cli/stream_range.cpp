#include "pipeline/cli/stream_range.h"

#include "formats/text.h"
#include "formats/time/any_time.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/stream/raw_records.h"

namespace lagline {
namespace {

Instant parse_bound(std::string_view flag, const std::string& text, const TimeZone& zone, Instant now) {
  // It would be read as seconds since 1970, and so let everything through.
  if (!text.empty() && text.size() < 8 && std::ranges::all_of(text, is_digit))
    fail("{0}: give {1} a unit, as in {1}s or {1}m, or write a whole date", flag, text);
  const Result<Moment> time = read_any_time(Value::text(text), {zone, now});
  if (time && time->instant()) return *time->instant();
  try {
    return now - parse_duration(text);
  } catch (const Error&) {
    fail("{}: \"{}\" is neither a time like 2024-03-05T10:00:00Z nor an age like 90m", flag, printable(text));
  }
}

}  // namespace

TimeRange TimeRange::parse(const std::optional<std::string>& from, const std::optional<std::string>& to,
                           const TimeZone& zone, Instant now) {
  TimeRange range;
  if (from) range.from = parse_bound("--from", *from, zone, now);
  if (to) range.to = parse_bound("--to", *to, zone, now);
  if (range.to <= range.from)
    fail("--to ({}) must be later than --from ({})", to_iso8601(range.to), to_iso8601(range.from));
  return range;
}

void fail_for_no_stream() {
  fail(
      "the config has no <stream>, so it keeps no records to look back at. The dashboard has the slowest ones, and "
      "lagline tap prints those that pass now.");
}

Stream& choose_stream(std::string_view name, const Topology& topology) {
  std::vector<std::string_view> names;
  for (const auto& stream : topology.streams()) {
    if (stream->name() == name || (name.empty() && topology.streams().size() == 1)) return *stream;
    names.emplace_back(stream->name());
  }
  if (names.empty()) fail_for_no_stream();
  if (name.empty()) fail("choose a stream with --stream: {}", join(names, ", "));
  fail("the config has no stream {}{}", printable(name), suggestion(name, names));
}

std::unique_ptr<Store> open_for_reading(Stream& stream, const Topology& topology) {
  if (stream.resuming() == Stream::Resuming::ByGroup) return nullptr;
  if (stream.resuming() != Stream::Resuming::Exactly)
    fail("stream {} is neither embedded nor in Kafka; export its records, and give those as a file", stream.name());
  const Host& host = topology.host();
  if (host.disk.list(topology.root_dir()).empty())
    log(LogLevel::Warn, "nothing is stored in {} yet", topology.root_dir());
  auto store = std::make_unique<Store>(host.disk, topology.root_dir(), host.clock, Store::Access::Snapshot);
  stream.open(*store);
  return store;
}

StreamRange::StreamRange(Stream& stream, const Clock& clock, TimeRange range, FieldSelection fields)
    : range_(range),
      is_embedded_(stream.resuming() == Stream::Resuming::Exactly),
      reporter_("stream:" + stream.name(), "stream", "stream", clock),
      reader_(stream.open_reader({.start = range.from, .fields = std::move(fields), .reporter = &reporter_})),
      total_(reader_->unread()) {}

std::span<const StreamRecord> StreamRange::next() {
  for (;;) {
    arena_.clear();
    records_.clear();
    if (!reader_->read(arena_, records_)) {
      if (reader_->await_more([] { return false; })) continue;
      return {};
    }
    // In Kafka, producers may choose the times, and so an earlier one may still follow.
    if (is_embedded_ && records_.front().arrival >= range_.to) return {};
    std::erase_if(records_, [&](const StreamRecord& record) { return record.arrival >= range_.to; });
    if (records_.empty()) continue;
    deaggregate(records_, 0);
    first_ = first_.value_or(records_.front().arrival);
    return records_;
  }
}

std::span<const StreamRecord> StreamRange::next_objects() { return as_objects(next(), objects_, arena_, reporter_); }

uint64_t StreamRange::lost() const {
  Reporter::Counts counts = reporter_.counts();
  return counts.dropped["damaged"] + counts.dropped["expired"];
}

void StreamRange::count(const StreamRecord& record, Progress& progress) const {
  progress.count([&] {
    const double by_count = 1 - static_cast<double>(reader_->unread()) / static_cast<double>(total_);
    return std::max(by_count,
                    is_embedded_ ? to_seconds(record.arrival - *first_) / to_seconds(range_.to - *first_) : 0);
  });
}

}  // namespace lagline
