#include "plugins/input/tail/pos_file_updater.h"

namespace lagline::tail {

void PosFileUpdater::update() {
  if (!created_) return write();
  if (deleted_ || changes_written_ == checkpoint_store_.changes_committed()) return;
  // Users delete the pos_file and restart to read the files again. Creating it again would prevent that.
  deleted_ = read_from_head_ && file_.is_missing();
  if (deleted_) {
    return reporter_.log(LogLevel::Warn, "pos_file {} was deleted, so the next start will read the files again",
                         file_.path());
  }
  write();
}

void PosFileUpdater::write() {
  const uint64_t committed = checkpoint_store_.changes_committed();
  try {
    file_.write(checkpoint_store_.checkpoints());
    if (!created_) file_.sync_name();
  } catch (const Error& error) {
    return reporter_.count_event("pos_file_error", 1, [&] { return std::string(error.what()); });
  }
  created_ = true;
  changes_written_ = committed;
}

}  // namespace lagline::tail
