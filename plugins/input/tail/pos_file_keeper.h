#pragma once

#include "pipeline/plugin/reporter.h"
#include "plugins/input/tail/pos_file.h"

namespace lagline::tail {

/// Keeps a pos_file in step with what the ledger has committed.
class PosFileKeeper {
 public:
  PosFileKeeper(PosFile file, const Ledger& ledger, Reporter& reporter)
      : file_(std::move(file)), ledger_(ledger), reporter_(reporter) {}

  [[nodiscard]] const PosFile& file() const { return file_; }
  [[nodiscard]] bool is_created() const { return created_; }
  /// Whether there is a change, committed or not, that the file does not have yet.
  [[nodiscard]] bool is_behind() const {
    return !created_ || (!deleted_ && changes_written_ != ledger_.changes_made());
  }

  /// Writes the file if it is behind; the first time in a run, durably. A failure is only reported, since no record
  /// depends on it.
  void update();

 private:
  void write();

  PosFile file_;
  const Ledger& ledger_;
  Reporter& reporter_;
  uint64_t changes_written_ = 0;
  bool created_ = false;
  bool deleted_ = false;
};

}  // namespace lagline::tail
