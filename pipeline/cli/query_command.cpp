#include "pipeline/cli/query_command.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/time/any_time.h"
#include "formats/units.h"
#include "pipeline/batch.h"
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

/// A time that each record holds, as --rowtime and --arrival name them.
class TimeField {
 public:
  TimeField(std::string_view flag, const std::string& field) : flag_(flag) {
    if (!field.empty()) path_.emplace(field);
  }

  /// Nothing if the flag was not given. Throws RowError.
  [[nodiscard]] std::optional<int64_t> read(const Value& record) const {
    if (!path_) return std::nullopt;
    const Value* value = path_->find(record);
    if (value == nullptr) {
      std::vector<std::string_view> keys;
      for (const Field& field : record.fields()) keys.push_back(field.key);
      sql::fail_row(sql::kCoercionError, "{}: the record has no field {}{}", flag_, path_->text(),
                    printable(suggestion(path_->text(), keys)));
    }
    const Result<Moment> time = read_any_time(*value, {TimeZone::utc()});
    const Result<Instant> instant = time ? time->instant() : time.failure();
    if (!instant)
      sql::fail_row(sql::kCoercionError, "{}: cannot read {}: {}", flag_, printable(to_json(*value)), instant.reason());
    return time->millis();
  }

 private:
  std::string_view flag_;
  std::optional<FieldPath> path_;
};

class OfflineRun {
 public:
  OfflineRun(const QueryCommand& command, const Host& host)
      : host_(host),
        allows_errors_(command.allow_errors),
        application_(load(command)),
        input_(command.input, std::exchange(application_.csv, std::nullopt), command.csv),
        rowtime_("--rowtime", command.rowtime_field),
        arrival_("--arrival", command.arrival_field),
        started_(epoch_millis(host.clock.now())) {
    if (!command.check_only || command.input != "-") application_.discover_input = [this] { return input_.discover(); };
    program_.emplace(application_, host.clock.now(), parse_size(command.state_limit).bytes);
    program_->on_failure = [this](const sql::FailedRow& row) { report(row); };
    program_->subscribe({command.output.empty() ? usual_output() : command.output}, [this](int64_t) -> Record& {
      if (rows_.records.size() == kRowsPerPrint) print_rows();
      return rows_.add({});
    });
  }

  void run() {
    const auto first_input = std::ranges::find_if(program_->streams(), &sql::PlannedStream::is_input);
    if (!first_input->discovered) input_.file().expect_columns(first_input->columns);
    for (uint64_t index = 0; const auto item = input_.next(); ++index) take(*item, index);
    line_ = 0;
    program_->finish();
    print_rows();

    if (out_of_order_ > 0) {
      log(LogLevel::Warn,
          "{} records were earlier than one before them and took its time, since ROWTIME never goes back",
          out_of_order_);
    }
    if (failures_ == 0) return;
    const std::string failed = fmt::format("{} {} went to error_stream", failures_, failures_ == 1 ? "row" : "rows");
    if (program_->has_taken_a_row() && !allows_errors_)
      fail("{}, so the result is not whole; see --allow-errors", failed);
    log(LogLevel::Warn, "{}", failed);
    if (program_->has_taken_a_row()) return;
    fail_at({input_.file().name()}, "none of the records could be read{}",
            any_parsed_ || input_.file().is_csv() ? "" : "; if they are CSV, add --csv");
  }

 private:
  [[nodiscard]] std::string usual_output() const {
    const auto& streams = program_->streams();
    if (std::ranges::find(streams, kUsualOutput, &sql::PlannedStream::name) != streams.end())
      return std::string(kUsualOutput);
    if (!application_.outputs.empty()) return application_.outputs.front().text;
    return application_.script.pumps.empty() ? streams.front().name : application_.script.pumps.back().target.text;
  }

  void take(const sql::SampleFile::Item& item, uint64_t index) {
    line_ = item.line;
    std::optional<int64_t> arrival;
    int64_t time = 0;
    try {
      if (!item.record) throw sql::RowError{sql::kCoercionError, std::string(item.record.reason())};
      any_parsed_ = true;
      arrival = arrival_.read(*item.record);
      time = rowtime_.read(*item.record).value_or(arrival.value_or(started_));
    } catch (const sql::RowError& error) {
      return program_->reject(error, std::string(item.text));
    }
    if (time < now_) ++out_of_order_;
    if (time > now_) program_->advance(now_ = time);
    program_->push({.data = *item.record, .arrival = arrival.value_or(now_), .index = index});
  }

  void report(const sql::FailedRow& row) {
    if (++failures_ > kFailuresToShow) return;
    log(LogLevel::Warn, "{}: {}{}", Location{input_.file().name(), line_}.to_string(),
        row.pump.empty() ? "" : fmt::format("pump {}: ", sql::spell(row.pump)), row.error.message);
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
  sql::Application application_;
  Input input_;
  const TimeField rowtime_;
  const TimeField arrival_;
  const int64_t started_;
  std::optional<sql::Program> program_;

  Batch rows_{""};
  int64_t now_ = INT64_MIN;
  int line_ = 0;
  bool any_parsed_ = false;
  uint64_t failures_ = 0;
  uint64_t out_of_order_ = 0;
};

}  // namespace

void QueryCommand::run(const Host& host) const {
  OfflineRun offline(*this, host);
  if (!check_only) offline.run();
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
