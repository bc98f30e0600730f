#include "pipeline/cli/ad_hoc_command.h"

#include "formats/text.h"
#include "pipeline/cli/stream_range.h"
#include "pipeline/cli/time_field.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/sql/adhoc/ad_hoc_query.h"
#include "pipeline/sql/input/sample_file.h"

namespace lagline {
namespace {

/// Feeds a query, prints its rows, and reports what keeps its result from being whole.
class AdHocRun {
 public:
  AdHocRun(const QueryCommand& command, const Host& host)
      : command_(command),
        host_(host),
        query_(*command.sql, {"-e", 1, 1},
               {.has_rowtime = command.config_path || !command.rowtime_field.empty(),
                .now = host.clock.now(),
                .memory_limit = command.state_limit_bytes(),
                .print = [this](std::string_view line) { print(line); }}) {}

  [[nodiscard]] sql::AdHocQuery& query() { return query_; }
  [[nodiscard]] uint64_t records() const { return records_; }

  /// `where()` names the record for people.
  template <class Rowtime, class Where>
  void push(const Value& record, Rowtime rowtime, Where where) {
    ++records_;
    try {
      query_.push(record, rowtime());
    } catch (const sql::RowError& error) {
      leave_out(where(), error.message);
    }
  }

  void leave_out(std::string_view where, std::string_view why) {
    constexpr uint64_t kMostShown = 10;
    if (++left_out_ <= kMostShown) log(LogLevel::Warn, "{}: {}", where, why);
  }

  void flush() { host_.print(std::exchange(out_, {})); }

  /// `known_fields` is asked only if a field was in no record. `lost` records could not be read at all.
  void finish(const std::function<sql::KnownFields()>& known_fields, uint64_t lost) {
    flush();
    if (records_ > 0 && !query_.fields().are_all_seen()) report_unseen_fields(known_fields());
    if (records_ == 0 && left_out_ > 0)
      fail("none of the records could be read; they must be JSON objects, or CSV with --csv");
    if (records_ == 0 && !query_.is_complete()) log(LogLevel::Warn, "there are no records to query");
    query_.finish([this](const sql::RowError& error) { leave_out("a group", error.message); });
    flush();
    const uint64_t missing = left_out_ + lost;
    if (missing == 0) return;
    const std::string told = fmt::format("{} {} left out", missing, missing == 1 ? "row was" : "rows were");
    if (!command_.allow_errors) fail("{}, so the result is not whole; see --allow-errors", told);
    log(LogLevel::Warn, "{}", told);
  }

 private:
  void print(std::string_view line) {
    constexpr size_t kBytesPerPrint = 64 << 10;
    out_ += line;
    if (out_.size() >= kBytesPerPrint) flush();
  }

  void report_unseen_fields(const sql::KnownFields& known) const {
    // After an early stop, a later record may have it.
    const bool has_stopped = query_.is_complete();
    std::string problems;
    for (const sql::NamedField& field : query_.fields().all()) {
      if (field.is_seen) continue;
      const std::string problem =
          fmt::format("{}: no record {}has the field {}{}", field.at.to_string(), has_stopped ? "that was read " : "",
                      printable(field.path), advice_on(field, known));
      if (has_stopped || command_.allow_errors) {
        log(LogLevel::Warn, "{}", problem);
      } else {
        problems += problem + '\n';
      }
    }
    if (!problems.empty()) fail("{}With --allow-errors, such a field is NULL.", problems);
  }

  [[nodiscard]] std::string advice_on(const sql::NamedField& field, const sql::KnownFields& known) const {
    if (equal_ignoring_case(field.path, "ROWTIME")) return "; in a file, --rowtime FIELD says what ROWTIME is";
    if (query_.has_alias(field.path)) return "; an alias can stand only in GROUP BY, HAVING and ORDER BY";
    std::string advice = known.suggest(field.path);
    return field.is_quoted && !advice.ends_with('?') ? "; a string stands in single quotes" : advice;
  }

  const QueryCommand& command_;
  const Host& host_;
  sql::AdHocQuery query_;
  std::string out_;
  uint64_t records_ = 0;
  uint64_t left_out_ = 0;
};

void select_from_file(const QueryCommand& command, AdHocRun& run) {
  const TimeField rowtime("--rowtime", command.rowtime_field);
  sql::SampleFile file(command.input, std::nullopt, command.csv);
  // A pipe may keep it waiting.
  file.before_reading = [&] { run.flush(); };
  Progress progress;
  sql::KnownFields known;
  for (Arena arena; !run.query().is_complete(); arena.clear()) {
    const std::optional<sql::SampleFile::Item> item = file.next(arena);
    if (!item) break;
    const auto where = [&] { return Location{file.name(), item->line}.to_string(); };
    if (item->record) {
      if (!run.query().fields().are_all_seen()) known.add(*item->record);
      run.push(
          *item->record, [&] { return rowtime.read(*item->record).value_or(0); }, where);
    } else {
      run.leave_out(where(), item->record.reason());
    }
    progress.count([&] { return file.share_read(); });
  }
  run.finish([&] { return known; }, 0);
}

/// The query read only its own columns, so this takes a second pass.
sql::KnownFields fields_of_first(uint64_t count, StreamRange input) {
  sql::KnownFields known;
  for (std::span<const StreamRecord> records; count > 0 && !(records = input.next_objects()).empty();) {
    for (const StreamRecord& record : records) known.add(record.data);
    count -= std::min<uint64_t>(count, records.size());
  }
  return known;
}

void select_from_stream(const QueryCommand& command, const Host& host, AdHocRun& run) {
  const TimeRange range = TimeRange::parse(command.from, command.to, TimeZone::local(), host.clock.now());
  const Topology topology(load_config_file(*command.config_path, host.clock, command.is_yaml), host);
  Stream& stream = choose_stream(command.stream, topology);
  const std::unique_ptr<Store> store = open_for_reading(stream, topology);
  StreamRange input(stream, host.clock, range, run.query().selection());
  Progress progress;
  for (std::span<const StreamRecord> records;
       !run.query().is_complete() && !(records = input.next_objects()).empty();) {
    for (const StreamRecord& record : records) {
      if (run.query().is_complete()) break;
      run.push(
          record.data, [&] { return epoch_millis(record.arrival); },
          [&] { return "sequence number " + stream.sequence_number_of(record); });
      input.count(record, progress);
    }
    run.flush();
  }
  run.finish(
      [&] {
        return fields_of_first(run.records(), {stream, host.clock, range, FieldSelection::all()});
      },
      input.lost());
}

}  // namespace

void run_ad_hoc_query(const QueryCommand& command, const Host& host) {
  AdHocRun run(command, host);
  if (command.check_only) return;
  command.config_path ? select_from_stream(command, host, run) : select_from_file(command, run);
}

}  // namespace lagline
