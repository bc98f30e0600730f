#include "pipeline/cli/latency_command.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/cli/latency_flags.h"
#include "pipeline/cli/progress.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/topology.h"
#include "pipeline/latency/historical_report.h"
#include "pipeline/latency/monitor.h"
#include "pipeline/latency/report_table.h"
#include "pipeline/latency/slowest_records.h"
#include "pipeline/sql/input/sample_file.h"

namespace lagline {
namespace {

/// Feeds a HistoricalReport, reports the records that it cannot use, and prints its rows.
class Run {
 public:
  Run(const LatencyCommand& command, const Host& host, ReportOptions options, std::optional<std::string> last_stamp)
      : command_(command),
        host_(host),
        now_(host.clock.now()),
        options_(std::move(options)),
        path_(path_of(options_, std::move(last_stamp))),
        report_(options_, path_),
        slowest_(path_, options_.limits(), command.limit),
        times_(path_.stamps.size()),
        found_(options_.stamps.size()),
        unseen_group_fields_(options_.group_by) {}

  Progress progress;

  /// `arrival` is the last stamp of a stream's record. `where` names the record for people.
  template <class Where>
  void add(const Value& record, Instant time, const Trail* trail, std::optional<Instant> arrival,
           const RecordPlace& place, Where where) {
    ++records_;
    if (arrival) times_.back() = {epoch_millis(*arrival)};
    for (size_t i = 0; i < options_.stamps.size(); ++i) {
      const Stamp& stamp = options_.stamps[i];
      const Result<StampTime> stamp_time = stamp.read(record, time, trail, arrival.value_or(now_));
      times_[i] = stamp_time ? *stamp_time : StampTime{};
      found_[i] = found_[i] || static_cast<bool>(stamp_time);
      if (stamp_time) continue;
      warn([&] { return fmt::format("{}: {}", where(), stamp.describe_fault(record, stamp_time.reason())); });
    }
    std::erase_if(unseen_group_fields_, [&](const FieldPath& field) { return field.find(record) != nullptr; });
    command_.shows_records ? slowest_.add(record, times_, place) : report_.add(record, times_, place);
  }

  void warn(const std::function<std::string()>& explain) {
    constexpr uint64_t kMaxWarnings = 10;
    if (++faults_ > kMaxWarnings) return;
    log(LogLevel::Warn, "{}{}", explain(), faults_ == kMaxWarnings ? "; no more of these are shown" : "");
  }

  void finish(std::optional<Instant> until, const HistoricalReport::Locate& locate) {
    if (faults_ > 1) log(LogLevel::Warn, "{} records or stamps could not be read in all", faults_);
    if (report_.overflowed() > 0) {
      log(LogLevel::Warn, "{} records are in the group {}, since there are more than --max-groups {}",
          report_.overflowed(), Grouping::kOverflowValue, options_.max_groups);
    }
    if (command_.shows_records) {
      host_.print(text_of(slowest_.rows(locate)));
      if (records_ > 0 && slowest_.late() == 0) {
        log(LogLevel::Info, "none of the {} records took over {}", records_,
            describe_millis(options_.limits().threshold_ms));
      }
      if (slowest_.left_out() > 0) log(LogLevel::Warn, "{} more records are late; see --limit", slowest_.left_out());
    } else {
      report_.report(until, locate, [&](const Batch& rows) { host_.print(text_of(rows)); });
    }
    if (records_ == 0 && faults_ > 0) fail("no record could be read");
    if (records_ == 0) return log(LogLevel::Warn, "there are no records to report on");
    for (const FieldPath& field : unseen_group_fields_) {
      log(LogLevel::Warn, "no record has the field {} to group by", printable(field.text()));
    }
    for (size_t i = 0; i < found_.size(); ++i) {
      if (!found_[i]) fail("no record has a readable stamp {} in {}", path_.stamps[i], options_.stamps[i].key->text());
    }
  }

 private:
  static Path path_of(const ReportOptions& options, std::optional<std::string> last_stamp) {
    Path path;
    for (const Stamp& stamp : options.stamps) path.stamps.push_back(stamp.name);
    if (last_stamp && std::ranges::count(path.stamps, *last_stamp) > 0) {
      fail("the stamp {} is always there; choose another name", *last_stamp);
    }
    if (last_stamp) path.stamps.push_back(std::move(*last_stamp));
    if (path.stamps.size() < 2) fail("a hop needs two stamps; add one with --stamp NAME=FIELD");
    return path;
  }

  [[nodiscard]] std::string text_of(const Batch& rows) const {
    std::string text;
    if (command_.format == LatencyCommand::Format::Table && !command_.shows_records) {
      append_report_tables(text, rows.records);
    } else {
      for (const Record& row : rows.records) text += to_json(row.object()) + '\n';
    }
    return text;
  }

  const LatencyCommand& command_;
  const Host& host_;
  const Instant now_;
  const ReportOptions options_;
  const Path path_;
  HistoricalReport report_;
  SlowestRecords slowest_;
  std::vector<StampTime> times_;
  std::vector<bool> found_;  // by stamp
  std::vector<FieldPath> unseen_group_fields_;
  uint64_t records_ = 0;
  uint64_t faults_ = 0;
};

void report_on_files(const LatencyCommand& command, const Host& host) {
  Run run(command, host, report_options_of(command, nullptr, host.clock.now()), std::nullopt);
  const std::vector<std::string> paths = command.files.empty() ? std::vector<std::string>{"-"} : command.files;
  std::vector<std::string> names;
  Arena arena;
  for (const std::string& path : paths) {
    sql::SampleFile file(path, std::nullopt);
    const auto number = static_cast<uint32_t>(names.size());
    names.push_back(file.name());
    for (; const std::optional<sql::SampleFile::Item> item = file.next(arena); arena.clear()) {
      const auto where = [&] { return Location{file.name(), item->line}.to_string(); };
      if (item->record) {
        run.add(*item->record, {}, nullptr, std::nullopt, {number, static_cast<uint64_t>(item->line)}, where);
      } else {
        run.warn([&] { return fmt::format("{}: {}", where(), item->record.reason()); });
      }
      run.progress.count([&] {
        const std::optional<double> share = file.share_read();
        return share ? std::optional((number + *share) / static_cast<double>(paths.size())) : std::nullopt;
      });
    }
  }
  run.finish(std::nullopt, [&](const RecordPlace& place, Arena& room) {
    Record fields(room, {});
    fields.set_text("file", names[place.shard]);
    fields.set("line", Value::integer(static_cast<int64_t>(place.index)));
    return HistoricalReport::Place{fmt::format("line {} of {}", place.index, printable(names[place.shard])),
                                   fields.object()};
  });
}

/// The config's one monitor that fits the flags, or null if it has none.
const Monitor* choose_monitor(const LatencyCommand& command, const ComponentRegistry& components) {
  std::vector<const Monitor*> fitting;
  std::vector<std::string_view> names;
  for (const Monitor* monitor : components.monitors) {
    if (!command.stream.empty() && monitor->stream_name() != command.stream) continue;
    names.emplace_back(monitor->name());
    if (command.monitor.empty() || monitor->name() == command.monitor) fitting.push_back(monitor);
  }
  if (fitting.empty() && !command.monitor.empty()) {
    fail("the config has no latency source {}{}", printable(command.monitor), suggestion(command.monitor, names));
  }
  if (fitting.size() > 1) fail("choose a latency source with --monitor: {}", join(names, ", "));
  return fitting.empty() ? nullptr : fitting.front();
}

void report_on_stream(const LatencyCommand& command, const Host& host) {
  const Instant now = host.clock.now();
  const TimeRange range = time_range_of(command, now);
  Topology topology(load_config_file(*command.config_path, host.clock, command.is_yaml), host);
  const Monitor* monitor = choose_monitor(command, topology.components());
  Stream& stream = choose_stream(monitor != nullptr ? monitor->stream_name() : command.stream, topology);
  const std::unique_ptr<Store> store = open_for_reading(stream, topology);
  const ReportOptions options =
      report_options_of(command, monitor != nullptr ? &monitor->report_options() : nullptr, now);
  Run run(command, host, options, "stream");
  StreamRange input(stream, host.clock, range, command.shows_records ? FieldSelection::all() : options.fields());
  for (std::span<const StreamRecord> records; !(records = input.next_objects()).empty();) {
    for (const StreamRecord& record : records) {
      run.add(record.data, record.time, record.trail, record.arrival, {record.shard, record.index},
              [&] { return "sequence number " + stream.sequence_number(record.shard, record.index); });
      input.count(record, run.progress);
    }
  }
  run.finish(command.to ? std::optional(std::min(range.to, now)) : std::nullopt,
             [&](const RecordPlace& place, Arena& room) {
               return HistoricalReport::Place{shard_id(place.shard), fields_of(place, stream, room)};
             });
}

}  // namespace

void LatencyCommand::run(const Host& host) const {
  if (config_path) return report_on_stream(*this, host);
  report_on_files(*this, host);
}

}  // namespace lagline
