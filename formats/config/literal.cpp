#include "formats/config/literal.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

/// Reads `#{code}` and adds its value to `literal`.
void read_interpolation(TextCursor& in, ConfigEnvironment& environment, Literal& literal) {
  const Location opening = in.location();
  in.take(2);
  char quote = 0;
  size_t end = 0;
  for (int depth = 1; depth > 0; ++end) {
    if (end >= in.rest().size()) fail_at(opening, "this #{{ is not closed");
    const char c = in.peek(end);
    if (c == '\\') {
      ++end;
    } else if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else {
      depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    }
  }
  const Location at = in.location();
  const Literal value = located_at(at, [&] { return environment.evaluate(in.take(end - 1), at); });
  in.take(1);
  literal.text += value.text;
  literal.is_interpolated = true;
  if (value.kind != Parameter::Kind::Text) literal.kind = value.kind;
}

void read_escape(TextCursor& in, std::string& out) {
  const Location at = in.location();
  in.take(1);
  if (in.skip("\n") || in.skip("\r\n") || in.at_end()) return;
  const char c = in.take(1)[0];
  if (const size_t known = std::string_view("nrtfb0").find(c); known != std::string_view::npos) {
    out += "\n\r\t\f\b"[known];
  } else if (is_letter(c) || is_digit(c)) {
    fail_at(at, "\\{0} is not an escape in double quotes; write \\\\{0}, or use single quotes", c);
  } else {
    out += c;
  }
}

/// Reads one character, escape or `#{code}` of a text in double quotes.
void read_quoted_part(TextCursor& in, ConfigEnvironment& environment, Literal& literal) {
  if (in.peek() == '\\') {
    read_escape(in, literal.text);
  } else if (in.rest().starts_with("#{")) {
    read_interpolation(in, environment, literal);
  } else {
    literal.text += in.skip("\r\n") ? "\n" : in.take(1);
  }
}

Literal read_double_quoted(TextCursor& in, ConfigEnvironment& environment) {
  const Location opening = in.location();
  Literal literal;
  for (in.take(1); !in.skip("\"");) {
    if (in.at_end()) fail_at(opening, "this double quote is not closed");
    read_quoted_part(in, environment, literal);
  }
  return literal;
}

Literal read_single_quoted(TextCursor& in) {
  const Location opening = in.location();
  Literal literal;
  for (in.take(1); !in.skip("'");) {
    if (in.at_end() || in.peek() == '\n') fail_at(opening, "this single quote is not closed on its line");
    literal.text += in.skip("\\'") ? "'" : in.skip("\\\\") ? "\\" : in.take(1);
  }
  return literal;
}

Literal read_json(TextCursor& in, ConfigEnvironment& environment) {
  const Location opening = in.location();
  Literal literal;
  bool in_string = false;
  int depth = 0;
  do {
    const char c = in.peek();
    if (in_string && in.rest().starts_with("#{")) {
      read_interpolation(in, environment, literal);
    } else if (!in_string && (c == '#' || in.rest().starts_with("//"))) {
      in.take_line();
    } else if (!in_string && in.rest().starts_with("/*")) {
      const size_t end = in.rest().find("*/", 2);
      if (end == std::string_view::npos) fail_at(in.location(), "this comment is not closed");
      // Its line breaks stay, so that a later fault is reported on its own line.
      literal.text.append(std::ranges::count(in.take(end + 2), '\n'), '\n');
    } else {
      literal.text += in.take(in_string && c == '\\' ? 2 : 1);
      if (c == '"') in_string = !in_string;
      if (!in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    }
  } while (depth > 0 && !in.at_end());

  Arena arena;
  JsonReader reader;
  const Result<Value> value = reader.read(literal.text, arena);
  if (!value) {
    fail_at(opening.after(std::string_view(literal.text).substr(0, reader.error_offset())),
            "{}; a value that starts with [ or {{ must be JSON, so put anything else in quotes", value.reason());
  }
  return {to_json(*value), literal.kind};
}

Literal read_plain(TextCursor& in) {
  const std::string_view line = in.rest().substr(0, in.rest().find('\n'));
  const size_t comment = std::min(line.find(" #"), line.find("\t#"));
  return {std::string(trim(in.take(std::min(comment, line.size()))))};
}

}  // namespace

Literal read_quoted(TextCursor& in, ConfigEnvironment& environment) {
  return in.peek() == '"' ? read_double_quoted(in, environment) : read_single_quoted(in);
}

Literal read_template(TextCursor& in, ConfigEnvironment& environment) {
  Literal literal;
  while (!in.at_end()) read_quoted_part(in, environment, literal);
  return literal;
}

Literal read_value(TextCursor& in, ConfigEnvironment& environment) {
  switch (in.peek()) {
    case '"':
    case '\'': return read_quoted(in, environment);
    case '[':
    case '{': return read_json(in, environment);
    default: return read_plain(in);
  }
}

}  // namespace lagline
