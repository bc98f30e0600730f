#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/error.h"
#include "formats/value.h"

namespace lagline {

/// Reads JSON into an arena. One reader serves many documents without allocating, on one thread at a time.
///
/// Beyond the standard it reads NaN and Infinity, and passes invalid UTF-8 through. Of a repeated key it keeps the
/// first place and the last value.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  /// The one document in `text`. The result views nothing outside `arena`.
  Result<Value> read(std::string_view text, Arena& arena);

  /// Like read(), but it copies less: the result may view `text`, and an object's own fields last only until the
  /// next call.
  Result<Value> read_in_place(std::string_view text, Arena& arena);
  /// Like read(), by RapidJSON alone. That is what defines the result, and the others turn to it for anything odd.
  Result<Value> read_plainly(std::string_view text, Arena& arena);

  /// Where in its text the last failed read went wrong.
  [[nodiscard]] size_t error_offset() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Appends compact JSON that is always valid: NaN and infinities become null, a time becomes epoch seconds, and each
/// byte that is not UTF-8 becomes U+FFFD. Returns how many bytes were replaced so.
size_t append_json(std::string& out, const Value& value);
std::string to_json(const Value& value);

}  // namespace lagline
