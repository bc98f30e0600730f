#pragma once

#include "formats/config/section.h"
#include "formats/time/ruby_format.h"
#include "pipeline/buffer/chunk_keys.h"

namespace lagline {

/// An option's text with ${tag}, ${tag[N]}, ${field}, ${chunk_id} and strftime directives, compiled.
///
/// Tags and fields come from outside, so each is escaped for the place that it goes to.
class Placeholders {
 public:
  enum class Context {
    Text,    // as it is
    Path,    // stays one name within its folder
    Url,     // stays within its part of the address
    Header,  // stays on its line
  };

  Placeholders() = default;
  /// Throws Error, at the option's place, if it needs a chunk key that `keys` lacks.
  Placeholders(const Parameter& option, const ChunkKeys& keys, Context context);

  [[nodiscard]] std::string fill(const ChunkKey& key, std::string_view chunk_id) const;
  /// What fill() gives before the first tag or field. Nothing if there is none.
  [[nodiscard]] std::optional<std::string> before_values(const ChunkKey& key, std::string_view chunk_id) const;

 private:
  enum class Kind { Literal, Time, Tag, TagPart, Field, ChunkId };
  struct Part {
    Kind kind;
    std::string text;
    int64_t index = 0;
    Strftime time;
  };

  void add_literal(std::string_view text, const ChunkKeys& keys);
  void add_placeholder(std::string_view name, const ChunkKeys& keys);
  void append_escaped(std::string& out, std::string_view value) const;
  void confine(std::string& out, size_t name_start) const;

  std::vector<Part> parts_;
  Context context_ = Context::Text;
  TimeZone zone_;
};

/// The strftime format that tells apart slots of so many seconds: %Y%m%d, and as much more as they need.
std::string time_slot_format(int64_t seconds);

}  // namespace lagline
