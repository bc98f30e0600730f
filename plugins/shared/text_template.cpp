#include "plugins/shared/text_template.h"

#include <algorithm>

#include "formats/tag.h"
#include "formats/text.h"
#include "pipeline/ruby/this_machine.h"

namespace lagline {

TextTemplate::TextTemplate(std::string_view text, Extras extras) {
  const bool with_captures = extras == Extras::Captures;
  while (!text.empty()) {
    size_t size = 1;
    if (text.starts_with("${") && text.find('}') != std::string_view::npos) {
      size = text.find('}') + 1;
      pieces_.push_back(piece_for(text.substr(2, size - 3), extras));
    } else if (with_captures && text.size() > 1 && text[0] == '$' && is_digit(text[1])) {
      size = std::min(text.find_first_not_of("0123456789", 1), text.size());
      pieces_.push_back({.kind = Piece::Kind::Capture, .index = parse_integer(text.substr(1, size - 1)).value_or(0)});
    } else if (with_captures && (text.starts_with("__TAG__") || text.starts_with("__HOSTNAME__"))) {
      size = text.find("__", 2) + 2;
      pieces_.push_back(piece_for(ascii_lower(text.substr(2, size - 4)), extras));
    } else if (!pieces_.empty() && pieces_.back().kind == Piece::Kind::Text) {
      pieces_.back().text += text[0];
    } else {
      pieces_.push_back({Piece::Kind::Text, {text[0]}});
    }
    text.remove_prefix(size);
  }
}

TextTemplate::Piece TextTemplate::piece_for(std::string_view name, Extras extras) {
  using enum Piece::Kind;
  if (name == "hostname") return {Text, std::string(this_machine().name())};
  if (name == "worker_id") return {Text, "0"};
  if (extras == Extras::NoTag)
    fail("${{{}}} is not known here; there are ${{hostname}} and ${{worker_id}}", printable(name));
  if (name == "tag") return {Tag};
  for (const auto& [start, kind] : {std::pair("tag_parts[", Part), {"tag_prefix[", Prefix}, {"tag_suffix[", Suffix}}) {
    if (!name.starts_with(start) || !name.ends_with(']')) continue;
    const size_t first = std::string_view(start).size();
    if (const auto index = parse_integer(name.substr(first, name.size() - first - 1)))
      return {.kind = kind, .index = *index};
  }
  if (extras == Extras::Fields) return {.kind = Field, .field = FieldPath(name)};
  constexpr std::array<std::string_view, 3> kKnown{"tag", "tag_parts[N]", "hostname"};
  fail("${{{}}} is not a placeholder{}", printable(name), suggestion(name, kKnown));
}

void TextTemplate::append(std::string& out, const Inputs& inputs) const {
  const std::string_view tag = inputs.tag;
  for (const Piece& piece : pieces_) {
    switch (piece.kind) {
      case Piece::Kind::Text: out += piece.text; break;
      case Piece::Kind::Tag: out += tag; break;
      case Piece::Kind::Part: out += tag_part(tag, piece.index).value_or(""); break;
      case Piece::Kind::Prefix:
        if (const auto part = tag_part(tag, piece.index)) out.append(tag.begin(), part->end());
        break;
      case Piece::Kind::Suffix:
        if (const auto part = tag_part(tag, piece.index)) out.append(part->begin(), tag.end());
        break;
      case Piece::Kind::Field:
        if (const Value* value = piece.field.find(inputs.record)) append_text(out, *value);
        break;
      case Piece::Kind::Capture: {
        const std::string_view text = inputs.match->group(piece.index).value_or("");
        if (inputs.capitalize_captures && !text.empty()) {
          out.append(1, ascii_upper(text[0])).append(ascii_lower(text.substr(1)));
        } else {
          out += text;
        }
      }
    }
  }
}

size_t TextTemplate::last_capture() const {
  size_t last = 0;
  for (const Piece& piece : pieces_)
    last = std::max<size_t>(last, piece.kind == Piece::Kind::Capture ? piece.index : 0);
  return last;
}

}  // namespace lagline
