#include "plugins/input/tail/pos_file_keeper.h"

namespace lagline::tail {

void PosFileKeeper::update() {
  if (!created_) return write();
  if (deleted_ || changes_written_ == ledger_.changes_committed()) return;
  // Putting it back would undo "delete the pos_file, then restart".
  deleted_ = file_.is_missing();
  if (deleted_) {
    return reporter_.log(LogLevel::Warn, "pos_file {} was deleted, so the next start will forget all positions",
                         file_.path());
  }
  write();
}

void PosFileKeeper::write() {
  const uint64_t committed = ledger_.changes_committed();
  try {
    file_.write(ledger_.bookmarks());
    if (!created_) file_.sync_name();
  } catch (const Error& error) {
    return reporter_.count_event("pos_file_error", 1, [&] { return std::string(error.what()); });
  }
  created_ = true;
  changes_written_ = committed;
}

}  // namespace lagline::tail
