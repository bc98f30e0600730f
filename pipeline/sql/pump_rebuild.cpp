#include "pipeline/sql/pump_rebuild.h"

#include <algorithm>

namespace lagline::sql {

PumpRebuild::PumpRebuild(Program& program, const SavedProgram* saved)
    : program_(program),
      predecessors_(saved != nullptr ? find_predecessors(program.pumps(), saved->pumps)
                                     : std::vector<const SavedPump*>(program.pumps().size(), &unknown_)) {}

bool PumpRebuild::is_changed(size_t pump) const {
  return predecessors_[pump] != nullptr && !program_.pumps()[pump].is_unchanged_from(*predecessors_[pump]);
}

bool PumpRebuild::is_rebuilt(size_t pump) const {
  return is_changed(pump) && predecessors_[pump]->history_since != kEndOfTime;
}

std::vector<std::string_view> PumpRebuild::changed_pumps() const {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < predecessors_.size(); ++i) {
    if (is_changed(i)) names.emplace_back(program_.pumps()[i].name);
  }
  return names;
}

std::optional<int64_t> PumpRebuild::history_since() const {
  std::optional<int64_t> since;
  for (size_t i = 0; i < predecessors_.size(); ++i) {
    if (is_rebuilt(i)) since = std::min(since.value_or(kEndOfTime), predecessors_[i]->history_since);
  }
  return since;
}

void PumpRebuild::prepare(Program& scratch) const {
  scratch.set_start(program_.start());
  for (size_t i = 0; i < predecessors_.size(); ++i) {
    if (predecessors_[i] == nullptr) continue;
    const SavedPump& old = *predecessors_[i];
    Pump& pump = scratch.pumps()[i];
    pump.replace_windows(old.windows);
    if (!old.recording.empty() && pump.has_target_types_of(old))
      pump.sink->play_back(PumpSink::recorded_rows(ByteReader(old.recording), pump.target_types));
  }
}

void PumpRebuild::take_state_of(Program& scratch) {
  for (Pump* pump : scratch.pumps_upstream_first()) {
    pump->end_replacing();
    pump->sink->end_playback();
  }
  for (size_t i = 0; i < predecessors_.size(); ++i) {
    if (is_rebuilt(i)) program_.pumps()[i].take_state_of(scratch.pumps()[i]);
  }
}

void PumpRebuild::begin_replay() {
  for (size_t i = 0; i < predecessors_.size(); ++i) {
    if (!is_changed(i) || predecessors_[i]->later_windows.empty()) continue;
    const SavedPump& old = *predecessors_[i];
    Pump& pump = program_.pumps()[i];
    // If the old pump closed a window after the snapshot, it has accounted for these.
    if (!std::ranges::equal(old.windows, old.later_windows, {}, &SavedWindow::open_since, &SavedWindow::open_since))
      pump.sink->owed.clear();
    pump.replace_windows(old.later_windows);
    if (old.later_rows && pump.has_target_types_of(old))
      pump.sink->play_back(restore_rows(ByteReader(*old.later_rows), pump.target_types));
  }
}

void PumpRebuild::finish() {
  for (Pump* pump : program_.pumps_upstream_first()) {
    pump->end_replacing();
    pump->sink->emit_owed();
  }
}

}  // namespace lagline::sql
