#pragma once

#include "pipeline/schema/schema.h"

namespace lagline {

/// The options that say what follows each record's text.
struct LineEnding {
  enum class Newline { Lf, Crlf };

  bool add_newline = true;
  Newline newline = Newline::Lf;

  static void describe(Schema<LineEnding>& s) {
    s.option("add_newline", &LineEnding::add_newline)
        .defaults_to("true")
        .help("Whether a line break ends each record.");
    s.option("newline", &LineEnding::newline).one_of({"lf", "crlf"}).defaults_to("lf").help("The line break.");
  }

  [[nodiscard]] std::string_view text() const { return !add_newline ? "" : newline == Newline::Lf ? "\n" : "\r\n"; }
};

}  // namespace lagline
