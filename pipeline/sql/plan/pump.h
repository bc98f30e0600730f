#pragma once

#include "pipeline/sql/operators/merge.h"
#include "pipeline/sql/operators/pump_sink.h"
#include "pipeline/sql/operators/window_operator.h"

namespace lagline::sql {

/// A pump as it was saved. It views the saved bytes.
struct SavedPump {
  static SavedPump read(ByteReader& in);
  /// From Pump::save_progress().
  void read_progress(ByteReader& in);

  std::string_view name;
  std::string_view target;
  uint64_t definition = 0;
  int64_t history_since = kEndOfTime;  // the ROWTIME of the first input row that its state could be rebuilt from

  uint64_t target_types = 0;
  int64_t bound = INT64_MIN;
  std::string_view waiting_rows;
  std::string_view recording;
  std::optional<std::string> later_rows;  // that left it after the snapshot, if it recorded them

  std::vector<SavedWindow> windows;
  std::vector<SavedWindow> later_windows;  // as of the last checkpoint, if that came after the snapshot
  std::string_view state;
};

/// A pump's part of a plan. State is saved pump by pump, so that editing one pump does not affect the others.
class Pump {
 public:
  Pump(std::string own_name, std::string target_name) : name(std::move(own_name)), target(std::move(target_name)) {}

  bool is_stopped = false;

  /// Adds to the pump's definition, which is everything that affects the meaning of its state. The names of pumps and
  /// targets are not part of it.
  void depends_on(std::string_view text);
  void add(Operator& added);
  [[nodiscard]] const std::vector<Operator*>& operators() const { return operators_; }
  [[nodiscard]] bool has_windows() const { return !windows_.empty(); }
  [[nodiscard]] bool is_unchanged_from(const SavedPump& saved) const { return definition_ == saved.definition; }

  void save(ByteWriter& out, int64_t history_since) const;
  void save_progress(ByteWriter& out) const;
  /// Only for a new pump that is unchanged from `saved`.
  void restore(const SavedPump& saved);
  [[nodiscard]] bool has_target_types_of(const SavedPump& saved) const;
  /// Takes the finished rows of `saved`, which need only fit the target.
  void restore_finished_rows(const SavedPump& saved);

  /// These call the matching WindowOperator method for each of its windows.
  void replace_windows(std::span<const SavedWindow> old);
  void end_replacing();
  /// Takes over from the same pump of another program, which has been rebuilt.
  void take_state_of(Pump& rebuilt);

  const std::string name;
  const std::string target;
  RowTypes target_types;
  PumpSink* sink = nullptr;
  const Merge* merge = nullptr;  // of the target's pumps, if it has several
  size_t merge_port = 0;

 private:
  uint64_t definition_ = 0;
  std::vector<Operator*> operators_;
  std::vector<WindowOperator*> windows_;  // among them
};

/// For each pump, the saved one that it continues, or null. An unchanged one is found under any name, and a changed one
/// by its name or its target.
std::vector<const SavedPump*> find_predecessors(const std::deque<Pump>& pumps, std::span<const SavedPump> saved);

/// A description that differs for any two different types, including record types.
std::string describe_fully(const Type& type);

}  // namespace lagline::sql
