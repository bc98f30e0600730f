#pragma once

#include "formats/record.h"
#include "pipeline/sql/input/mapper.h"
#include "pipeline/sql/plan/planner.h"

namespace lagline::sql {

constexpr uint64_t kDefaultStateLimit = uint64_t{1} << 30;

struct InputRecord {
  /// An object, or text that holds JSON objects or CSV rows.
  Value data;
  int64_t arrival = 0;
  uint32_t shard = 0;
  std::string_view partition_key;
  uint64_t index = 0;
  std::string_view packed;  // all of the record, if `data` has only the fields that are read
};

/// A row that went to error_stream.
struct FailedRow {
  const RowError& error;
  std::string_view pump;  // empty if it failed on its way in
  std::string data;
};

/// A compiled application with its state. One thread uses it. Times are in ms, and never go back.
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

  /// Has the rows of a stream, or of error_stream, written as records. Throws Error if there is no such stream.
  void subscribe(const ast::Name& name, const NewRecord& new_record);

  std::function<void(const FailedRow&)> on_failure = [](const FailedRow&) {};
  std::function<std::string(uint64_t index)> sequence_number = [](uint64_t index) { return std::to_string(index); };

  // These three, and restore(), throw StateLimitReached.

  /// Moves time on, closing the windows that end by then.
  void advance(int64_t now);
  /// Takes a record, with the time of the last advance() as its ROWTIME.
  void push(const InputRecord& record);
  /// Closes every window. Nothing may follow.
  void finish();
  /// Sends input that could not even be read to error_stream.
  void reject(const RowError& error, std::string data) {
    report({error, "", std::move(data)}, plan_.runtime.context.now);
  }

  /// Whether any record has become a row of an input.
  [[nodiscard]] bool has_taken_a_row() const { return has_taken_a_row_; }
  [[nodiscard]] std::optional<int64_t> next_deadline() const;
  /// The ROWTIME of the oldest input row that is still part of a window that will close.
  [[nodiscard]] std::optional<int64_t> oldest_open() const;

  [[nodiscard]] std::string fingerprint() const;
  void save(ByteWriter& out) const;
  /// Only on a new program with the same fingerprint.
  void restore(ByteReader& in);

 private:
  struct Input {
    const PlannedStream& stream;
    Mapper mapper;
    std::vector<std::string> field_names;
    uint32_t share = 0;  // it takes the shards whose number leaves this when divided by `count`
    uint32_t count = 1;
  };

  void add_input(const PlannedStream& stream);
  void push_text(const Input& input, std::string_view text, const InputRecord& record);
  void push_object(const Input& input, const Value& object, const InputRecord& record);
  void append_system_columns(const InputRecord& record);
  void report(const FailedRow& row, int64_t time);

  const Application& application_;
  Plan plan_;
  size_t planned_operators_ = 0;
  std::vector<Input> inputs_;
  std::array<bool, kSystemColumnNames.size()> system_column_used_{};
  NewRecord new_error_record_;
  bool started_ = false;
  bool has_taken_a_row_ = false;
  std::vector<Value> values_;
};

}  // namespace lagline::sql
