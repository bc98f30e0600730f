#pragma once

#include "formats/inflating_reader.h"

namespace lagline {

/// Cuts a body of many records, which may be gzipped, into pieces that can each be parsed alone. So a large body takes
/// no more memory than its largest record.
class RecordCutter {
 public:
  enum class Framing {
    Whole,    // one piece
    Lines,    // those that are not blank
    Json,     // the objects in an array, or else the whole
    Msgpack,  // consecutive values; for an array, the maps in it
  };

  static constexpr Failure kNotObjects{"it is neither an object nor an array of objects"};

  /// `reader` must be newly opened.
  RecordCutter(InflatingReader& reader, Framing framing) : in_(reader), framing_(framing) {}

  /// The next piece, valid until the next call; or nothing at the end.
  Result<std::optional<std::string_view>> next();
  /// The line number of the last piece, or 0 if it is not a line.
  [[nodiscard]] size_t line_number() const { return line_number_; }

 private:
  enum class Place { Start, FirstItem, Item, AfterItem, End };
  /// What one step took from the window. With no bytes taken, it needs more.
  struct Step {
    size_t bytes = 0;
    bool is_piece = false;
  };

  Result<Step> step(std::string_view rest);
  Step step_in_lines(std::string_view rest);
  Result<Step> step_in_json(std::string_view rest);
  Result<Step> step_in_msgpack(std::string_view rest);
  Step take_whole(std::string_view rest);
  Result<std::optional<std::string_view>> finish();

  InflatingReader& in_;
  Framing framing_;
  Place place_ = Place::Start;
  size_t line_number_ = 0;
  size_t items_left_ = 0;
};

}  // namespace lagline
