#pragma once

// From a file's first commit until it is deleted, the journal says how much of it has gone into a buffer:
//
//   replay/NAME/FILE   varint offset, varint lines, and the hash of those lines (8)
//
// A file that no longer starts with those lines has been edited, and is taken from its start.

#include <deque>

#include "pipeline/replay/replay_input.h"
#include "pipeline/replay/set_aside_reader.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// What lies in some folders under root_dir/backup.
class SetAsideRecords final : public ReplayInput {
 public:
  SetAsideRecords(Store& store, Disk& disk, const Clock& clock) : store_(store), disk_(disk), clock_(clock) {}

  /// Checks and counts the files that are in backup/NAME now. False if `may_go_on` has ended that.
  bool add_folder(const std::string& name, const std::function<bool()>& may_go_on);
  /// Why each file that is left as it is cannot be read.
  [[nodiscard]] const std::vector<std::string>& faults() const { return faults_; }

  [[nodiscard]] uint64_t records_left() const override { return records_left_; }
  [[nodiscard]] bool is_finished() const override { return files_.empty(); }
  void take_part(uint64_t bytes, const Taker& take, Transaction& transaction) override;
  void delete_what_has_left() override;

 private:
  struct StoredFile {
    std::string name;  // NAME/FILE
    SetAsideReader::Position taken;
    std::optional<SetAsideReader> reader;
  };

  bool add_file(const std::string& name, const std::function<bool()>& may_go_on);
  bool take_from(SetAsideReader& reader, uint64_t end, const Taker& take, SetAsideReader::Position& taken);
  [[nodiscard]] std::string path_of(std::string_view name) const;

  Store& store_;
  Disk& disk_;
  const Clock& clock_;
  std::deque<StoredFile> files_;
  size_t files_taken_ = 0;  // whole, from the front
  uint64_t records_left_ = 0;
  std::vector<std::string> faults_;
};

}  // namespace lagline
