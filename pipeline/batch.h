#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/arena.h"
#include "formats/record.h"

namespace lagline {

/// Records that share a tag, with the bytes that they view. It is the unit of all work, and is never copied.
class Batch {
 public:
  explicit Batch(std::string batch_tag) : tag(std::move(batch_tag)) {}

  [[nodiscard]] Arena& arena() const { return *arena_; }

  Record& add(Instant time) { return records.emplace_back(*arena_, time); }
  /// Adds a record with the fields of `object`, whose bytes must last as long as this batch.
  Record& add(Instant time, const Value& object) { return records.emplace_back(*arena_, time, object); }
  /// Adds a record like `record`, whose bytes must last as long as this batch.
  Record& add(const Record& record) { return records.emplace_back(record.shallow_copy(*arena_)); }
  Record& add_copy(Instant time, const Value& object) { return add(time, object.clone(*arena_)); }
  Record& add_copy(const Record& record) { return records.emplace_back(record.clone(*arena_)); }

  std::string tag;
  std::string_view file;  // the path that its source read it from, if any
  std::vector<Record> records;

 private:
  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();  // records point to it, so it must not move
};

}  // namespace lagline
