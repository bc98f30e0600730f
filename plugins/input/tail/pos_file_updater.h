#pragma once

#include "pipeline/context/reporter.h"
#include "plugins/input/tail/pos_file.h"

namespace lagline::tail {

/// Keeps a pos_file up to date with what the checkpoint store has committed.
class PosFileUpdater {
 public:
  PosFileUpdater(PosFile file, bool read_from_head, const CheckpointStore& checkpoint_store, Reporter& reporter)
      : file_(std::move(file)),
        read_from_head_(read_from_head),
        checkpoint_store_(checkpoint_store),
        reporter_(reporter) {}

  [[nodiscard]] const PosFile& file() const { return file_; }
  [[nodiscard]] bool is_created() const { return created_; }
  /// Whether there is a change, committed or not, that the file does not have yet.
  [[nodiscard]] bool is_behind() const {
    return !created_ || (!deleted_ && changes_written_ != checkpoint_store_.changes_made());
  }

  /// Writes the file if it is out of date. The first write of a run is synced. A failure is only logged, because no
  /// record depends on this file.
  void update();

 private:
  void write();

  PosFile file_;
  const bool read_from_head_;
  const CheckpointStore& checkpoint_store_;
  Reporter& reporter_;
  uint64_t changes_written_ = 0;
  bool created_ = false;
  bool deleted_ = false;
};

}  // namespace lagline::tail
