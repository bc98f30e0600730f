#pragma once

#include <optional>
#include <string>

#include "formats/json_scanner.h"
#include "formats/msgpack.h"

namespace lagline::exec {

/// Cuts a command's output, as it arrives, into the texts that a parser takes.
class OutputCutter {
 public:
  enum class Framing {
    Lines,
    Json,     // objects and arrays, which may span lines or share one
    Msgpack,  // values in a row
    Whole,
  };
  static constexpr size_t kLargestPiece = 16 << 20;

  /// It is valid until the next append().
  struct Piece {
    std::string_view text;
    bool is_too_large = false;  // so this is only its start
  };

  explicit OutputCutter(Framing framing = Framing::Lines) : framing_(framing) {}

  void append(std::string_view bytes);
  /// The next whole piece, if there is one.
  std::optional<Piece> next();
  /// What is left when the output has ended, and next() has no more.
  Piece take_rest();

 private:
  /// These give the size of the piece that starts `bytes`, or 0 if it is not whole yet.
  size_t measure(std::string_view bytes);
  size_t measure_line(std::string_view bytes);
  size_t measure_json(std::string_view bytes);
  Piece take(size_t size);

  Framing framing_;
  std::string bytes_;
  size_t taken_ = 0;
  size_t searched_ = 0;  // of the bytes after those
  bool is_skipping_ = false;
  JsonScanner json_;
  MsgpackScanner msgpack_;
};

}  // namespace lagline::exec
