#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/error.h"
#include "formats/value.h"

namespace lagline {

class Record;

/// Reads JSON into an arena. One reader serves many documents without allocating, on one thread at a time.
///
/// Beyond the standard it reads NaN and Infinity, and passes invalid UTF-8 through. Of a repeated key it keeps
/// the first place and the last value. It refuses a document of more than kMaxValues. Numbers keep their
/// digits; see numeral.h.
class JsonReader {
 public:
  enum class Faults {
    Refused,
    Repaired,  // where repair_json() can; for records, so that one bad value does not lose the rest
  };

  explicit JsonReader(Faults faults = Faults::Refused);
  ~JsonReader();

  /// The one document in `text`. The result points only into `arena`.
  Result<Value> read(std::string_view text, Arena& arena);

  /// Like read(), but it copies less: the result may view `text`, and an object's own fields last only until the
  /// next call.
  Result<Value> read_in_place(std::string_view text, Arena& arena);
  /// Like read(), but uses only RapidJSON. This is the reference behaviour, and the fallback for unusual input.
  Result<Value> read_plainly(std::string_view text, Arena& arena);

  /// Where in its text the last failed read went wrong.
  [[nodiscard]] size_t error_offset() const;
  /// How many errors it has repaired since the last call.
  size_t take_repairs();

 private:
  Result<Value> read_slowly(std::string_view text, Arena& arena);

  struct State;
  std::unique_ptr<State> state_;
};

/// Appends compact JSON that is always valid: NaN and infinities become null, a time becomes epoch seconds, and each
/// byte that is not UTF-8 becomes U+FFFD. Returns how many bytes were replaced.
size_t append_json(std::string& out, const Value& value);
/// Likewise for each record's fields, with `ending` after them.
size_t append_json_lines(std::string& out, std::span<const Record> records, std::string_view ending);
std::string to_json(const Value& value);

}  // namespace lagline
