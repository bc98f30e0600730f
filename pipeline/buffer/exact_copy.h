#pragma once

// JSON cannot hold bytes that are not UTF-8, NaN, or a field that is a time. So the line of such a record that is set
// aside also has "exact": the base64 of an object with its tag, record and metadata, as formats/packed.h stores it.

#include "formats/json.h"
#include "formats/record.h"

namespace lagline {

class ExactCopy {
 public:
  static constexpr std::string_view kKey = "exact";

  /// Empty if the record's JSON loses nothing.
  std::string of(std::string_view tag, const Record& record);
  /// The line, with each value that a user has not edited as it once was. Throws Error.
  Value restore(const Value& line, Arena& arena);

 private:
  bool is_read_back_as(const Value& exact, const Value& shown);
  Value restore(const Value& shown, const Value& exact, Arena& arena);

  JsonReader json_;
  Arena scratch_;
};

}  // namespace lagline
