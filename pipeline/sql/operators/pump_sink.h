#pragma once

#include <deque>

#include "pipeline/sql/operators/operator.h"

namespace lagline::sql {

using HeldRows = std::deque<HeldRow>;

/// The last operator of a pump. Its rows have the target stream's types, so they stay valid when the pump is edited.
///
/// A window's output cannot be recomputed after the window is edited, and a stagger window's never can. So if other
/// pumps read those rows, the sink records them for as long as a rebuild of those pumps could need them, and plays them
/// back during the rebuild.
class PumpSink final : public Operator {
 public:
  void push(const Row& row, size_t port) override;
  void advance(int64_t bound, size_t port) override;
  bool rewind(int64_t millis) override;
  [[nodiscard]] bool is_row_by_row() const override { return true; }

  void start_recording() { is_recording_ = true; }
  [[nodiscard]] bool is_recording() const { return is_recording_; }
  /// No pump needs a row from before this time.
  void forget_before(int64_t time);
  /// Writes nothing if it lacks some of the rows that are needed.
  void save_recording(ByteWriter& out);
  /// The rows since the last call of this or of save_recording().
  void save_new_rows(ByteWriter& out);
  void restore_recording(ByteReader in, std::span<const Type> types);
  /// Those that were saved by save_recording().
  static HeldRows recorded_rows(ByteReader in, std::span<const Type> types);

  /// Passes on these rows, as their times come, in place of the pump's own.
  void play_back(HeldRows rows) { playback_ = std::move(rows); }
  void end_playback();

  void emit_waiting();
  void emit_owed();

  /// After a restart: the rows that were waiting for another pump into the same stream, and the bound after them.
  HeldRows waiting;
  int64_t waiting_bound = INT64_MIN;
  /// See WindowOperator.
  HeldRows owed;

 private:
  void record(HeldRow row);
  void forget_oldest();
  void pass(const Row& row);
  void play_through(int64_t time);

  int64_t latest_ = INT64_MIN;
  std::optional<HeldRows> playback_;
  Arena scratch_;

  bool is_recording_ = false;
  HeldRows recorded_;
  size_t recorded_bytes_ = 0;
  int64_t recorded_since_ = kEndOfTime;  // it has every row from then on
  int64_t needed_since_ = INT64_MIN;
  ByteWriter new_rows_;
};

HeldRows restore_rows(ByteReader in, std::span<const Type> types);

}  // namespace lagline::sql
