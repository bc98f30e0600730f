#pragma once

#include "formats/json.h"
#include "pipeline/buffer/exact_copy.h"
#include "pipeline/buffer/record_id.h"
#include "pipeline/storage/disk.h"

namespace lagline {

/// Reads one file of records that were set aside, which a user may have edited. Its methods throw Error.
class SetAsideReader {
 public:
  /// How far a file has been read.
  struct Position {
    uint64_t offset = 0;
    uint64_t lines = 0;
    uint64_t hash = 0;  // of all those lines

    bool operator==(const Position&) const = default;
  };
  struct Entry {
    std::string_view tag;
    Instant time;
    Value record;
    Value metadata;
    RecordId id;
  };

  SetAsideReader(Disk& disk, std::string path, Position from);

  /// Nothing at the end. The result points into `arena`.
  std::optional<Entry> next(Arena& arena);

  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] bool is_in_place() const { return file_->is_in_place(); }

 private:
  std::optional<std::string_view> next_line();
  Entry parse(std::string_view line, Arena& arena);

  std::string path_;
  std::unique_ptr<File> file_;
  Position position_;
  std::string buffer_;
  size_t consumed_ = 0;  // of the buffer, up to the position
  JsonReader json_;
  ExactCopy exact_copy_;
};

}  // namespace lagline
