#include "pipeline/cli/query_command.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/batch.h"
#include "pipeline/cli/ad_hoc_command.h"
#include "pipeline/cli/stream_range.h"
#include "pipeline/cli/time_field.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/log.h"
#include "pipeline/sql/input/discovery.h"
#include "pipeline/sql/input/sample_file.h"
#include "pipeline/sql/program.h"

namespace lagline {
namespace {

constexpr size_t kRecordsToDiscoverFrom = 10'000;
constexpr size_t kBytesToDiscoverFrom = 32 << 20;  // in memory
constexpr uint64_t kFailuresToShow = 10;
constexpr size_t kRowsPerPrint = 512;
constexpr std::string_view kUsualOutput = "DESTINATION_SQL_STREAM";

sql::Application load(const QueryCommand& command) {
  sql::Application application;
  for (const std::string& file : command.files) {
    if (ascii_lower(file).ends_with(".json")) {
      application.add_definition_file(file);
    } else {
      application.add_sql_file(file);
    }
  }
  for (const std::string& table : command.tables) {
    const size_t equals = table.find('=');
    application.add_table(table.substr(0, equals), table.substr(equals + 1));
  }
  application.warn_of_stopped_pumps();
  return application;
}

/// The input's records. Those that discovery has looked at are served again.
class Input {
 public:
  Input(std::string path, std::optional<sql::CsvFormat> csv, bool is_csv)
      : path_(std::move(path)), csv_(std::move(csv)), is_csv_(is_csv) {}

  sql::SampleFile& file() {
    if (!file_) file_.emplace(path_, csv_, is_csv_);
    return *file_;
  }

  std::vector<sql::Column> discover() {
    if (!columns_.empty()) return columns_;
    sql::Discovery discovery(file().is_csv());
    while (sampled_.size() < kRecordsToDiscoverFrom && sample_arena_.bytes_held() < kBytesToDiscoverFrom) {
      std::optional<sql::SampleFile::Item> item = file().next(sample_arena_);
      if (!item) break;
      if (item->record) discovery.add(*item->record);
      item->text = sample_arena_.copy(item->text);
      sampled_.push_back(*item);
    }
    return columns_ = located_at({file().name()}, [&] { return discovery.columns(true); });
  }

  /// The item is valid until the next call.
  std::optional<sql::SampleFile::Item> next() {
    arena_.clear();
    if (served_ < sampled_.size()) return sampled_[served_++];
    sample_arena_.clear();
    return file().next(arena_);
  }

 private:
  const std::string path_;
  const std::optional<sql::CsvFormat> csv_;
  const bool is_csv_;
  std::optional<sql::SampleFile> file_;
  std::vector<sql::Column> columns_;
  Arena sample_arena_;
  std::vector<sql::SampleFile::Item> sampled_;
  size_t served_ = 0;
  Arena arena_;
};

/// Runs a program on the times of its input, prints its rows, and reports those that fail.
class OfflineRun {
 public:
  /// `where` names the record in hand, or the input if there is none.
  OfflineRun(const QueryCommand& command, const sql::Application& application, const Host& host,
             std::function<std::string()> where)
      : host_(host),
        allows_errors_(command.allow_errors),
        where_(std::move(where)),
        program_(application, host.clock.now(), command.state_limit_bytes()) {
    program_.on_failure = [this](const sql::FailedRow& row) { report(row); };
    const std::string output = command.output.empty() ? usual_output(application) : command.output;
    program_.subscribe({output}, [this](int64_t) -> Record& {
      if (rows_.records.size() == kRowsPerPrint) print_rows();
      return rows_.add({});
    });
  }
  OfflineRun(const OfflineRun&) = delete;

  Progress progress;

  [[nodiscard]] sql::Program& program() { return program_; }

  /// Returns the ROWTIME of a record of this time.
  int64_t advance_to(int64_t time) {
    if (time < now_) ++out_of_order_;
    if (time > now_) program_.advance(now_ = time);
    return now_;
  }

  /// `hint` follows the message that no record could be read.
  void finish(std::string_view hint) {
    program_.finish();
    print_rows();
    if (out_of_order_ > 0) {
      log(LogLevel::Warn,
          "{} records were earlier than one before them and took its time, since ROWTIME never goes back",
          out_of_order_);
    }
    if (failures_ == 0) return;
    const std::string failed = fmt::format("{} {} went to error_stream", failures_, failures_ == 1 ? "row" : "rows");
    if (program_.has_taken_a_row() && !allows_errors_)
      fail("{}, so the result is not whole; see --allow-errors", failed);
    log(LogLevel::Warn, "{}", failed);
    if (!program_.has_taken_a_row()) fail("{}: none of the records could be read{}", where_(), hint);
  }

 private:
  [[nodiscard]] std::string usual_output(const sql::Application& application) const {
    const auto& streams = program_.streams();
    if (std::ranges::find(streams, kUsualOutput, &sql::PlannedStream::name) != streams.end())
      return std::string(kUsualOutput);
    if (!application.outputs.empty()) return application.outputs.front().text;
    return application.script.pumps.empty() ? streams.front().name : application.script.pumps.back().target.text;
  }

  void report(const sql::FailedRow& row) {
    if (++failures_ > kFailuresToShow) return;
    log(LogLevel::Warn, "{}: {}{}", where_(), row.pump.empty() ? "" : fmt::format("pump {}: ", sql::spell(row.pump)),
        row.error.message);
  }

  void print_rows() {
    std::string text;
    for (const Record& row : rows_.records) {
      append_json(text, row.object());
      text += '\n';
    }
    host_.print(text);
    rows_ = Batch("");
  }

  const Host& host_;
  const bool allows_errors_;
  const std::function<std::string()> where_;
  sql::Program program_;

  Batch rows_{""};
  int64_t now_ = INT64_MIN;
  uint64_t failures_ = 0;
  uint64_t out_of_order_ = 0;
};

void query_file(const QueryCommand& command, const Host& host) {
  sql::Application application = load(command);
  Input input(command.input, std::exchange(application.csv, std::nullopt), command.csv);
  const TimeField rowtime_field("--rowtime", command.rowtime_field);
  const TimeField arrival_field("--arrival", command.arrival_field);
  if (!command.check_only || command.input != "-") application.discover_input = [&] { return input.discover(); };
  int line = 0;
  OfflineRun run(command, application, host, [&] { return Location{input.file().name(), line}.to_string(); });
  if (command.check_only) return;

  const auto first_input = std::ranges::find_if(run.program().streams(), &sql::PlannedStream::is_input);
  if (!first_input->discovered) input.file().expect_columns(first_input->columns);
  const int64_t started = epoch_millis(host.clock.now());
  bool any_parsed = false;
  for (uint64_t index = 0; const auto item = input.next(); ++index) {
    line = item->line;
    run.progress.count([&] { return input.file().share_read(); });
    std::optional<int64_t> arrival;
    int64_t time = 0;
    try {
      if (!item->record) throw sql::RowError{sql::kCoercionError, std::string(item->record.reason())};
      any_parsed = true;
      arrival = arrival_field.read(*item->record);
      time = rowtime_field.read(*item->record).value_or(arrival.value_or(started));
    } catch (const sql::RowError& error) {
      run.program().reject(error, std::string(item->text));
      continue;
    }
    const int64_t rowtime = run.advance_to(time);
    run.program().push({.data = *item->record, .arrival = arrival.value_or(rowtime), .index = index});
  }
  line = 0;
  run.finish(any_parsed || input.file().is_csv() ? "" : "; if they are CSV, add --csv");
}

std::vector<sql::Column> discover_in(StreamRange input) {
  sql::Discovery discovery(false);
  size_t seen = 0;
  for (std::span<const StreamRecord> records;
       seen < kRecordsToDiscoverFrom && !(records = input.next_objects()).empty();) {
    for (const StreamRecord& record : records) discovery.add(record.data);
    seen += records.size();
  }
  return discovery.columns(true);
}

void query_stream(const QueryCommand& command, const Host& host) {
  const TimeRange range = TimeRange::parse(command.from, command.to, TimeZone::local(), host.clock.now());
  sql::Application application = load(command);
  const Topology topology(load_config_file(*command.config_path, host.clock, command.is_yaml), host);
  Stream& stream = choose_stream(command.stream, topology);
  const std::unique_ptr<Store> store = open_for_reading(stream, topology);
  std::string name = "stream " + stream.name();
  application.discover_input = [&] {
    return located_at({name}, [&] { return discover_in({stream, host.clock, range, FieldSelection::all()}); });
  };
  const StreamRecord* in_hand = nullptr;
  OfflineRun run(command, application, host, [&] {
    if (in_hand == nullptr) return name;
    return fmt::format("{}, sequence number {}", shard_id(in_hand->shard), stream.sequence_number_of(*in_hand));
  });
  if (command.check_only) return;

  run.program().sequence_number = [&](uint64_t /*index*/) { return stream.sequence_number_of(*in_hand); };
  StreamRange input(stream, host.clock, range, run.program().fields());
  std::span<const StreamRecord> records = input.next();
  if (records.empty()) log(LogLevel::Warn, "there are no records to query");
  for (; !records.empty(); records = input.next()) {
    for (const StreamRecord& record : records) {
      const int64_t arrival = epoch_millis(record.arrival);
      run.advance_to(arrival);
      in_hand = &record;
      run.program().push({record.data, arrival, record.shard, record.partition_key, record.index, record.block});
      in_hand = nullptr;
      input.count(record, run.progress);
    }
  }
  run.finish("");
  if (input.lost() > 0 && !command.allow_errors)
    fail("{} records could not be read, so the result is not whole; see --allow-errors", input.lost());
}

}  // namespace

void QueryCommand::run(const Host& host) const {
  if (sql) return run_ad_hoc_query(*this, host);
  if (config_path) return query_stream(*this, host);
  query_file(*this, host);
}

uint64_t QueryCommand::state_limit_bytes() const {
  return located_at({"--state-limit"}, [&] { return parse_size(state_limit).bytes; });
}

void run_discover(const std::string& path, const Host& host) {
  sql::SampleFile file(path, std::nullopt, true);
  sql::Discovery discovery(file.is_csv());
  uint64_t skipped = 0;
  for (Arena arena; const auto item = file.next(arena); arena.clear()) {
    if (item->record) {
      located_at({file.name(), item->line}, [&] { discovery.add(*item->record); });
    } else if (++skipped <= kFailuresToShow) {
      log(LogLevel::Warn, "{}: {}", Location{file.name(), item->line}.to_string(), item->record.reason());
    }
  }
  if (skipped > kFailuresToShow) log(LogLevel::Warn, "{} records could not be read", skipped);
  host.print(sql::declaration_of("SOURCE_SQL_STREAM_001",
                                 located_at({file.name()}, [&] { return discovery.columns(false); })));
}

}  // namespace lagline
