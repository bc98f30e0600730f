#pragma once

#include <string>
#include <vector>

#include "formats/field_path.h"
#include "formats/regex.h"

namespace lagline {

/// Text with fluentd's plain placeholders, compiled: ${tag}, ${tag_parts[N]}, ${tag_prefix[N]}, ${tag_suffix[N]},
/// ${hostname} and ${worker_id}.
class TextTemplate {
 public:
  /// What else the text may hold.
  enum class Extras {
    NoTag,     // not even the tag's placeholders
    Fields,    // ${name} and ${$.a.b}
    Captures,  // $1, __TAG__ and __HOSTNAME__
  };

  struct Inputs {
    std::string_view tag;
    Value record;
    const RegexMatch* match = nullptr;
    bool capitalize_captures = false;
  };

  /// Throws Error for a placeholder that it does not know.
  TextTemplate(std::string_view text, Extras extras);

  void append(std::string& out, const Inputs& inputs) const;
  /// The highest $N in it, or 0.
  [[nodiscard]] size_t last_capture() const;

 private:
  struct Piece {
    enum class Kind { Text, Tag, Part, Prefix, Suffix, Field, Capture };

    Kind kind;
    std::string text;
    int64_t index = 0;
    FieldPath field;
  };

  static Piece piece_for(std::string_view name, Extras extras);

  std::vector<Piece> pieces_;
};

}  // namespace lagline
