// Functions of strings. Lengths and positions count code points, from 1.
#include "formats/text.h"

#include <algorithm>
#include <clocale>
#include <cwctype>

#include "pipeline/sql/functions/function.h"

namespace lagline::sql {
namespace {

constexpr int64_t kFar = INT32_MAX;

int64_t position_of(const Value& value) { return std::clamp(value.as_integer(), -kFar, kFar); }

std::string_view drop(std::string_view text, int64_t characters) {
  return text.substr(utf8_prefix(text, std::max<int64_t>(characters, 0)).size());
}

Value made(std::string_view text, Arena& arena) { return Value::text(arena.copy(utf8_prefix(text, kLongestString))); }

Expr optional_length(const Call& call, size_t index, const Expr& otherwise) {
  return call.size() > index ? call.integer(index) : otherwise;
}

Expr concatenate(const Call& call) {
  const bool bytes = call[0].type.is_binary() && call[1].type.is_binary();
  const Expr a = bytes ? call[0] : call.text(0);
  const Expr b = bytes ? call[1] : call.text(1);
  const Type type(bytes ? Type::Varbinary : Type::Varchar,
                  std::min(a.type.precision + b.type.precision, kLongestString));
  const auto compute = [](const Value& x, const Value& y, Arena& arena) {
    return made(std::string(x.as_text()).append(y.as_text()), arena);
  };
  return strict(type, compute, a, b);
}

Expr length(const Call& call) {
  const bool bytes = call.name == "OCTET_LENGTH";
  const auto compute = [bytes](const Value& text) {
    return Value::count(bytes ? text.as_text().size() : utf8_length(text.as_text()));
  };
  return strict(Type::Integer, compute, bytes && call[0].type.is_binary() ? call[0] : call.text(0));
}

Expr substring(const Call& call) {
  if (call.size() == 2 && call[1].type.is_string()) return find_function("SUBSTRING REGEX")->bind(call);
  const auto compute = [null_past_end = call.name == "SUBSTRING"](const Value& text, const Value& from,
                                                                  const Value& count) {
    if (count.as_integer() < 0) fail_row(kArgumentError, "SUBSTRING cannot take {} characters", count.as_integer());
    const int64_t start = position_of(from);
    const std::string_view rest = drop(text.as_text(), start - 1);
    if (rest.empty() && start > 1 && null_past_end) return Value();
    return Value::text(utf8_prefix(rest, std::max<int64_t>(0, position_of(count) - std::max<int64_t>(0, 1 - start))));
  };
  const Expr subject = call.text(0);
  const Expr all = Expr::of_constant(Value::integer(kFar), Type::Integer);
  return strict(Type::varchar(subject.type.precision), compute, subject, call.integer(1),
                optional_length(call, 2, all));
}

Expr position(const Call& call) {
  const auto compute = [](const Value& needle, const Value& text) {
    const size_t at = text.as_text().find(needle.as_text());
    return Value::integer(
        at == std::string_view::npos ? 0 : static_cast<int64_t>(utf8_length(text.as_text().substr(0, at))) + 1);
  };
  return strict(Type::Integer, compute, call.text(0), call.text(1));
}

Expr overlay(const Call& call) {
  const auto compute = [](const Value& text, const Value& piece, const Value& from, const Value& count, Arena& arena) {
    if (from.as_integer() < 1 || count.as_integer() < 0)
      fail_row(kArgumentError, "OVERLAY needs a start from 1 and a length from 0");
    const std::string_view before = utf8_prefix(text.as_text(), position_of(from) - 1);
    const std::string_view after = drop(text.as_text().substr(before.size()), position_of(count));
    return made(std::string(before).append(piece.as_text()).append(after), arena);
  };
  const Expr same_length = length({"CHAR_LENGTH", {call[1]}});
  return strict(Type::varchar(), compute, call.text(0), call.text(1), call.integer(2),
                optional_length(call, 3, same_length));
}

Expr trim_ends(const Call& call) {
  const std::string_view side = call.constant_text(0);
  const auto compute = [leading = side != "TRAILING", trailing = side != "LEADING"](const Value& character,
                                                                                    const Value& value) {
    const std::string_view unwanted = character.as_text();
    if (utf8_length(unwanted) != 1)
      fail_row(kArgumentError, "TRIM removes one character, not '{}'", printable(unwanted));
    std::string_view text = value.as_text();
    while (leading && text.starts_with(unwanted)) text.remove_prefix(unwanted.size());
    while (trailing && text.ends_with(unwanted)) text.remove_suffix(unwanted.size());
    return Value::text(text);
  };
  const Expr subject = call.text(2);
  return strict(Type::varchar(subject.type.precision), compute, call.text(1), subject);
}

/// `first` and `rest` say whether a word's first letter and its others become upper case.
std::string change_case(std::string_view text, bool first, bool rest) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string out;
  for (bool in_word = false; !text.empty();) {
    const bool upper = in_word ? rest : first;
    const size_t size = std::max<size_t>(utf8_sequence_length(text), 1);
    if (size == 1 || unicode == nullptr) {
      for (const char c : text.substr(0, size)) out += upper ? ascii_upper(c) : ascii_lower(c);
      in_word = is_letter(text[0]) || is_digit(text[0]);
    } else {
      const char32_t c = decode_utf8(text.substr(0, size));
      append_utf8(out, upper ? towupper_l(c, unicode) : towlower_l(c, unicode));
      in_word = iswalnum_l(c, unicode) != 0;
    }
    text.remove_prefix(size);
  }
  return out;
}

Expr letter_case(const Call& call) {
  const auto compute = [first = call.name != "LOWER", rest = call.name == "UPPER"](const Value& text, Arena& arena) {
    return made(change_case(text.as_text(), first, rest), arena);
  };
  const Expr subject = call.text(0);
  return strict(subject.type, compute, subject);
}

constexpr Function kTextFunctions[] = {
    {"||", 2, 2, concatenate},      {"CHAR_LENGTH", 1, 1, length},  {"CHARACTER_LENGTH", 1, 1, length},
    {"OCTET_LENGTH", 1, 1, length}, {"SUBSTRING", 2, 3, substring}, {"SUBSTRING FROM", 2, 3, substring},
    {"POSITION", 2, 2, position},   {"OVERLAY", 3, 4, overlay},     {"TRIM", 3, 3, trim_ends},
    {"UPPER", 1, 1, letter_case},   {"LOWER", 1, 1, letter_case},   {"INITCAP", 1, 1, letter_case},
};

}  // namespace

std::span<const Function> text_functions() { return kTextFunctions; }

}  // namespace lagline::sql
