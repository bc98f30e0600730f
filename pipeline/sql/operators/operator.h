#pragma once

// A plan is a graph of operators that push rows downstream in ROWTIME order. Between rows they pass on bounds: promises
// that no later row will be older than a time. Bounds (also known as watermarks) close a window when no row arrives.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "formats/bytes.h"
#include "pipeline/sql/values/expr.h"
#include "pipeline/sql/values/restoring.h"

namespace lagline::sql {

/// The bound that says that no more rows will come.
constexpr int64_t kEndOfTime = INT64_MAX;

class Operator;

/// What the operators of one program share.
struct Runtime {
  Context context;
  std::function<void(const RowError&, std::string_view pump, const Row&)> on_error;
  std::function<void(const Operator&, int64_t millis)> rewind_readers_of;
  uint64_t state_limit = UINT64_MAX;
  uint64_t state_bytes = 0;
  /// Set while a record is being pushed: its position in the input, which never decreases.
  std::optional<uint64_t> record_order;
  /// True while a rebuilt window emits rows that the old window had not emitted yet; see WindowOperator.
  bool rows_are_owed = false;
};

class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  virtual ~Operator() = default;

  void attach(Runtime& runtime, std::string pump);
  /// Makes `input` the next of this operator's inputs, which are its ports from 0.
  void read_from(Operator& input);
  [[nodiscard]] const std::vector<const Operator*>& inputs() const { return inputs_; }

  virtual void push(const Row& row, size_t port) = 0;
  virtual void advance(int64_t bound, size_t /*port*/) { pass_on(bound); }
  /// The bound at which it next has a row to emit.
  [[nodiscard]] virtual std::optional<int64_t> deadline() const { return std::nullopt; }
  /// Called when its input's time has gone back by `millis`. Returns whether its output time went back too.
  virtual bool rewind(int64_t /*millis*/) { return true; }
  /// Returns 0 if it has no time window.
  [[nodiscard]] virtual int64_t window_length() const { return reach_; }

  /// True if what it makes of a row does not depend on the rows before.
  [[nodiscard]] virtual bool is_row_by_row() const { return false; }
  /// True if it gives rows another ROWTIME, other than by holding them in a window.
  [[nodiscard]] virtual bool sets_rowtime() const { return false; }
  /// If it is a tumbling window that ends by ROWTIME, the first time after the window that holds `time`.
  [[nodiscard]] virtual std::optional<int64_t> end_of_window(int64_t /*time*/) const { return std::nullopt; }

  /// The time of the oldest row in a window that will close.
  [[nodiscard]] virtual std::optional<int64_t> oldest_held() const { return std::nullopt; }
  /// The largest delay so far between an input row and an output row computed from it.
  [[nodiscard]] int64_t reach() const { return reach_; }

  void save(ByteWriter& out) const;
  /// Only for an operator that has seen no row.
  void restore(ByteReader& in);

 protected:
  virtual void save_state(ByteWriter& /*out*/) const {}
  virtual void restore_state(ByteReader& /*in*/) {}

  void emit(const Row& row) const {
    for (const auto& [output, port] : outputs_) output->push(row, port);
  }
  void pass_on(int64_t bound) const {
    for (const auto& [output, port] : outputs_) output->advance(bound, port);
  }

  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] Context& context() const { return runtime_->context; }

  /// Runs `compute`. If it throws RowError, `row` goes to error_stream and the result is false.
  template <class Compute>
  bool attempt(const Row& row, Compute compute) const {
    try {
      compute();
      return true;
    } catch (const RowError& error) {
      runtime_->on_error(error, pump_, row);
      return false;
    }
  }

  /// For an operator that takes its time from its rows; call it before taking a row of `time`. If a wrong clock moved
  /// the operator far into the future and this row is current, the operator goes back. Otherwise it would refuse every
  /// row until that future time.
  void rewind_future_times(int64_t reached, int64_t time);

  /// Account for the memory of its state. hold() throws StateLimitReached.
  void hold(size_t bytes);
  void release(size_t bytes);
  void release_all() { release(held_); }
  void note_reach(int64_t millis) { reach_ = std::max(reach_, millis); }

 private:
  Runtime* runtime_ = nullptr;
  std::string pump_;
  std::vector<const Operator*> inputs_;
  std::vector<std::pair<Operator*, size_t>> outputs_;
  size_t held_ = 0;
  int64_t reach_ = 0;
};

/// A row that an operator keeps.
struct HeldRow {
  HeldRow() = default;
  explicit HeldRow(const Row& row);

  /// The row, viewing this and `arena`.
  [[nodiscard]] Row view(Arena& arena) const;
  [[nodiscard]] size_t size() const { return 2 * sizeof *this + bytes.size(); }

  void save(ByteWriter& out) const;
  static HeldRow restore(ByteReader& in, std::span<const Type> types);

  int64_t time = 0;
  std::string bytes;
};

/// A time or a bound, `millis` earlier.
constexpr int64_t set_back(int64_t bound, int64_t millis) {
  return is_time(bound) ? std::max(bound - millis, -kFarthestTime) : bound;
}

/// Makes keys: bytes that are equal if and only if the values are.
class KeyMaker {
 public:
  /// The result is valid until the next call.
  std::string_view of(std::span<const Value> values);
  std::string_view of(const Row& row, std::span<const size_t> columns);

 private:
  ByteWriter bytes_;
};

/// What a hash table spends on an entry, beside its key's bytes.
constexpr size_t kEntryOverhead = 128;

}  // namespace lagline::sql
