#pragma once

#include "pipeline/sql/operators/operator.h"

namespace lagline::sql {

/// Describes the rows that were still in open windows, in a form that an edited window can use.
struct SavedWindow {
  int64_t open_since = INT64_MIN;
  std::string_view groups;  // of a stagger window
};

/// An operator that holds rows back until their window closes.
///
/// After an edit, it is rebuilt from rows that the old window has already seen. Results for rows that the old window
/// had already emitted are repeats, used only to rebuild the pumps downstream. Results for the other rows, which occur
/// if the new windows are shorter, are "owed" and must be emitted. One window never mixes the two kinds.
class WindowOperator : public Operator {
 public:
  /// Rows from this time on are in no closed window. INT64_MIN if that is not known.
  [[nodiscard]] int64_t open_since() const { return open_since_; }
  virtual void save_open_groups(ByteWriter& /*out*/) const {}

  void restore_window(const SavedWindow& window, ByteReader& state) {
    open_since_ = window.open_since;
    restore(state);
    restore_open_groups(ByteReader(window.groups));
  }

  /// From now on, its rows are ones that `old` has seen.
  virtual void replace(const SavedWindow& old) { owed_since_ = is_time(old.open_since) ? old.open_since : kEndOfTime; }
  /// It has had them all.
  virtual void end_replacing() { owed_since_ = kEndOfTime; }

 protected:
  virtual void restore_open_groups(ByteReader /*in*/) {}

  template <class Emit>
  void emit_results(bool are_owed, Emit emit_them) {
    const bool outer = std::exchange(runtime().rows_are_owed, are_owed);
    emit_them();
    runtime().rows_are_owed = outer;
  }

  int64_t open_since_ = INT64_MIN;
  int64_t owed_since_ = kEndOfTime;
};

}  // namespace lagline::sql
