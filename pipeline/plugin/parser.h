#pragma once

#include <functional>
#include <optional>
#include <span>

#include "pipeline/batch.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// How the lines of a file are joined into the texts that a parser takes, with an LF between them.
struct LineGrouping {
  std::optional<Regex> first_line;  // a text starts at each line that matches
  Regex whole;                      // without that, a text ends as soon as it matches
};

/// The plugin in a <parse> section.
class Parser : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Parser;

  struct BadLine {
    size_t index;
    std::string_view reason;  // what to count it under: unmatched_line or bad_time
    std::string_view cause;   // for messages
    std::string_view part{};  // what could not be read, if the rest of the line could
  };
  using OnBadLine = std::function<void(const BadLine&)>;

  /// Adds the records in `lines` to `batch`, and tells `on_bad_line` of each line that it cannot read, in order.
  /// Records may view the lines, which must last as long as the batch. Any thread may call it, and several at once.
  virtual void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const = 0;

  /// Texts that were taken from records. All three have the same size.
  struct Fields {
    std::span<const std::string_view> texts;
    std::span<const Instant> times;  // what a record gets if its text has no time
    std::span<size_t> ends;          // is set to the size of the batch after each text
  };
  /// Like parse(). As it stands here, it suits a parser whose every text has a time.
  virtual void parse_fields(const Fields& fields, Batch& batch, const OnBadLine& on_bad_line) const {
    for (size_t index = 0; index < fields.texts.size(); ++index) {
      parse(fields.texts.subspan(index, 1), batch, [&](const BadLine& bad) {
        on_bad_line({index, bad.reason, bad.cause, bad.part});
      });
      fields.ends[index] = batch.records.size();
    }
  }

  /// Null if each line stands alone.
  [[nodiscard]] virtual const LineGrouping* grouping() const { return nullptr; }
  /// True if a line may be a piece of a longer one, cut in the middle of a character.
  [[nodiscard]] virtual bool takes_pieces() const { return false; }
};

}  // namespace lagline
