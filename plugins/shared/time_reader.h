#pragma once

#include <string_view>
#include <vector>

#include "formats/time/ruby_format.h"
#include "formats/value.h"

namespace lagline {

/// Reads a field as a time, in the first of several ways that fits. With none, it takes any unambiguous spelling.
class TimeReader {
 public:
  TimeReader() = default;
  explicit TimeReader(TimeZone zone) : zone_(zone) {}

  /// Adds `unixtime`, `float` or a strptime format. Throws Error.
  void add(std::string_view way);
  /// Adds a last resort that takes any unambiguous spelling.
  void add_any_spelling() { ways_.push_back({Way::Kind::AnySpelling}); }

  /// `now` supplies the year or the date where the value has none.
  Result<Instant> read(const Value& value, Instant now) const;

 private:
  struct Way {
    enum class Kind { Format, WholeNumber, Number, AnySpelling };

    Kind kind;
    Strptime format;

    Result<Moment> read(std::string_view text, const TimeContext& context) const;
  };

  static uint64_t next_serial();

  uint64_t serial_ = next_serial();
  TimeZone zone_;
  std::vector<Way> ways_;
};

}  // namespace lagline
