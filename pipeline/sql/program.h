#pragma once

#include "formats/json_documents.h"
#include "formats/record.h"
#include "pipeline/sql/input/mapper.h"
#include "pipeline/sql/plan/planner.h"

namespace lagline {
class LazyBlock;
}

namespace lagline::sql {

constexpr uint64_t kDefaultStateLimit = uint64_t{1} << 30;

struct InputRecord {
  /// An object, or text that holds JSON objects or CSV rows.
  Value data;
  int64_t arrival = 0;
  uint32_t shard = 0;
  std::string_view partition_key;
  uint64_t index = 0;
  LazyBlock* block = nullptr;  // as in StreamRecord
  uint64_t order = 0;          // never decreases from one record to the next
};

/// A row that went to error_stream.
struct FailedRow {
  const RowError& error;
  std::string_view pump;  // empty if it failed before reaching a pump
  std::string data;
};

/// A program as it was saved. It views the saved bytes.
struct SavedProgram {
  /// From Program::save(), and from each later save_progress(). Throws Error.
  explicit SavedProgram(std::string_view state, std::span<const std::string_view> progress = {});

  std::optional<int64_t> started;
  std::vector<SavedPump> pumps;
};

/// A compiled application with its state. One thread uses it. Times are in ms, and go back only through rewind().
class Program {
 public:
  /// Returns the empty record that a row of some ROWTIME is to be written into.
  using NewRecord = std::function<Record&(int64_t time)>;

  /// Throws Error. The application must outlive the program.
  Program(const Application& application, Instant today, uint64_t state_limit = kDefaultStateLimit);

  [[nodiscard]] const std::deque<PlannedStream>& streams() const { return plan_.streams; }
  /// The outputs that the definition names, else the streams that no pump reads.
  [[nodiscard]] std::vector<ast::Name> usual_outputs() const;
  [[nodiscard]] FieldSelection fields() const;

  /// Writes the rows of a stream, or of error_stream, as records. Throws Error if there is no such stream.
  void subscribe(const ast::Name& name, const NewRecord& new_record);

  std::function<void(const FailedRow&)> on_failure = [](const FailedRow&) {};
  std::function<void(size_t)> on_json_repairs = [](size_t) {};
  std::function<std::string(uint64_t index)> sequence_number = [](uint64_t index) { return std::to_string(index); };

  // These four, and restore(), throw StateLimitReached.

  /// Advances time, closing the windows that end by then.
  void advance(int64_t now);
  /// Takes a record, with the time of the last advance() as its ROWTIME.
  void push(const InputRecord& record);
  /// Closes every window. Nothing may follow.
  void finish();
  /// Sets the time back. Tumbling windows close, and the others move with it.
  void rewind(int64_t from, int64_t to);
  /// Sends input that could not even be read to error_stream.
  void reject(const RowError& error, std::string data) {
    report({error, "", std::move(data)}, plan_.runtime.context.now);
  }

  /// Whether any record has become a row of an input.
  [[nodiscard]] bool has_taken_a_row() const { return has_taken_a_row_; }
  [[nodiscard]] std::optional<int64_t> next_deadline() const;
  /// The ROWTIME of the oldest input row that is still part of a window that will close.
  [[nodiscard]] std::optional<int64_t> oldest_open() const;
  [[nodiscard]] std::optional<int64_t> shortest_window() const;
  /// As Query::why_never_empty().
  [[nodiscard]] std::optional<std::string> why_never_empty() const;

  /// What rebuilding the state from the input would take, as Query::History.
  struct History {
    int64_t since = kEndOfTime;
    std::vector<int64_t> window_starts;
  };
  [[nodiscard]] History history() const;

  [[nodiscard]] std::deque<Pump>& pumps() { return plan_.pumps; }
  [[nodiscard]] const std::vector<Pump*>& pumps_upstream_first() const { return plan_.pumps_upstream_first; }
  /// Starts recording windows' rows for the pumps that read them; see PumpSink. Call it before anything else.
  void start_recording();
  void forget_recorded_rows();
  void save(ByteWriter& out);
  void save_progress(ByteWriter& out);
  /// Only on a new program. The pumps that are unchanged get their state back.
  void restore(const SavedProgram& saved);
  /// The same from format version 1, which has one state for all pumps. False unless the SQL is unchanged.
  bool restore_version_1(ByteReader in);
  [[nodiscard]] bool has_started() const { return started_; }
  /// What CURRENT_TIMESTAMP gives.
  [[nodiscard]] int64_t start() const { return plan_.runtime.context.started; }
  void set_start(int64_t time) {
    started_ = true;
    plan_.runtime.context.started = time;
  }

 private:
  struct Input {
    const PlannedStream& stream;
    Mapper mapper;
    std::vector<std::string> field_names;
    std::vector<Value> values;  // of the row that is being pushed: its columns, then the system columns
    uint32_t share = 0;         // it reads the shards whose number modulo `count` equals this
    uint32_t count = 1;
  };

  /// For each operator, the largest delay between an input row and a row derived from it that reaches the operator.
  [[nodiscard]] std::map<const Operator*, int64_t> input_delays() const;
  void add_input(const PlannedStream& stream);
  void emit_waiting_rows();
  void rewind_readers_of(std::set<const Operator*> rewound, int64_t millis);
  void push_text(Input& input, std::string_view text, const InputRecord& record);
  void push_object(Input& input, const Value& object, const InputRecord& record);
  void set_system_columns(std::span<Value> values, const InputRecord& record);
  void report(const FailedRow& row, int64_t time);

  const Application& application_;
  Plan plan_;
  size_t planned_operators_ = 0;
  std::vector<Input> inputs_;
  std::array<bool, kSystemColumnNames.size()> system_column_used_{};
  NewRecord new_error_record_;
  JsonDocuments documents_;
  bool started_ = false;
  bool has_waiting_rows_ = false;  // in the pumps' sinks
  bool has_taken_a_row_ = false;
};

}  // namespace lagline::sql
