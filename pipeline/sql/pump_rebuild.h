#pragma once

#include "pipeline/sql/program.h"

namespace lagline::sql {

/// Rebuilds the state of a program's changed pumps, up to the point that the old pumps had reached.
///
/// The records of their open windows go through a scratch copy of the whole program, since a changed pump may read an
/// unchanged one, and only the changed pumps' state is taken from it. The calls follow Query's restart.
class PumpRebuild {
 public:
  /// `program` has been restored from `saved`. Without that, every pump is rebuilt from all the history that there is.
  PumpRebuild(Program& program, const SavedProgram* saved);

  /// The names of the pumps that differ from their predecessors.
  [[nodiscard]] std::vector<std::string_view> changed_pumps() const;
  /// The ROWTIME from which the scratch program needs the input. Nothing if no changed pump had any state.
  [[nodiscard]] std::optional<int64_t> history_since() const;

  void prepare(Program& scratch) const;
  void take_state_of(Program& scratch);
  /// Call it before replaying the steps that followed the snapshot.
  void begin_replay();
  /// Emits the results that the old pumps had not emitted yet.
  void finish();

 private:
  [[nodiscard]] bool is_changed(size_t pump) const;
  [[nodiscard]] bool is_rebuilt(size_t pump) const;

  Program& program_;
  SavedPump unknown_{.history_since = -kFarthestTime};
  std::vector<const SavedPump*> predecessors_;
};

}  // namespace lagline::sql
