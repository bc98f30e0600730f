// LIKE, SIMILAR TO and regular expressions.
#include <algorithm>

#include "formats/text.h"
#include "formats/text_cursor.h"
#include "pipeline/sql/functions/function.h"

namespace lagline::sql {
namespace {

using Pattern = CompiledArgument<Regex>;

std::string_view take_character(TextCursor& in) {
  return in.take(std::max<size_t>(utf8_sequence_length(in.rest()), 1));
}

std::string_view escape_of(const Call& call) {
  if (call.size() < 3) return {};
  if (utf8_length(call.constant_text(2)) != 1) fail_at(call[2].at, "ESCAPE takes one character");
  return call.constant_text(2);
}

/// [set], [^set] or [set^excluded], after its opening bracket.
std::string similar_set(TextCursor& in, std::string_view escape) {
  std::array<std::string, 2> sets;
  for (size_t which = 0; !in.skip("]");) {
    if (in.at_end()) fail("the pattern has a [ that is not closed");
    if (in.skip(escape)) {
      sets[which] += escape_regex(take_character(in));
    } else if (which == 0 && in.skip("^")) {
      which = 1;
    } else if (in.rest().starts_with("[:")) {
      sets[which] += ascii_lower(in.take(in.rest().find(']') + 1));
      if (in.rest().starts_with("[:")) fail("the pattern has a [: that is not closed");
    } else {
      sets[which] += in.skip("-") ? "-" : escape_regex(take_character(in));
    }
  }
  return (sets[1].empty() ? "" : "(?![" + sets[1] + "])") + (sets[0].empty() ? "." : "[" + sets[0] + "]");
}

/// With `capture`, the part between two escaped double quotes is group 1.
std::string similar_to_regex(std::string_view pattern, std::string_view escape, bool capture) {
  std::string regex = "(?:";
  int markers = 0;
  for (TextCursor in(pattern, {}); !in.at_end();) {
    if (in.skip(escape)) {
      const bool marker = capture && in.skip("\"");
      regex += !marker ? escape_regex(take_character(in)) : ++markers == 1 ? ")(" : ")(?:";
    } else if (in.skip("[")) {
      regex += "(?:" + similar_set(in, escape) + ")";
    } else if (in.peek() == '{') {
      regex += in.take(std::max<size_t>(in.rest().find('}') + 1, 1));
    } else if (in.skip("%")) {
      regex += capture && markers == 0 ? ".*?" : ".*";
    } else {
      const bool special = std::string_view("|*+?)").find(in.peek()) != std::string_view::npos;
      regex += in.skip("_")   ? "."
               : in.skip("(") ? "(?:"
               : special      ? std::string(in.take(1))
                              : escape_regex(take_character(in));
    }
  }
  if (capture && markers != 2) fail("the pattern needs two markers, each the escape character and a double quote");
  return regex + ')';
}

/// Each piece between two % is taken where it first fits, so that no text makes the match backtrack.
std::string like_to_regex(std::string_view pattern, std::string_view escape) {
  std::vector<std::string> pieces(1);
  for (TextCursor in(pattern, {}); !in.at_end();) {
    if (in.skip(escape)) {
      if (in.at_end()) fail("the pattern ends in its escape character");
      pieces.back() += escape_regex(take_character(in));
    } else if (in.skip("%")) {
      pieces.emplace_back();
    } else {
      pieces.back() += in.skip("_") ? "." : escape_regex(take_character(in));
    }
  }
  std::string regex = pieces.front();
  for (size_t i = 1; i + 1 < pieces.size(); ++i) regex += "(?>.*?" + pieces[i] + ")";
  return pieces.size() > 1 ? regex + ".*" + pieces.back() : regex;
}

Expr matches_pattern(const Call& call) {
  const Pattern pattern(
      call.text(1), [like = call.name == "LIKE", escape = std::string(escape_of(call))](std::string_view text) {
        return Regex(like ? like_to_regex(text, escape) : similar_to_regex(text, escape, false),
                     {.dialect = Regex::Dialect::Java, .dot_matches_newline = true, .whole_subject = true});
      });
  const auto compute = [pattern](const Value& text, const Value& written) {
    return Value::boolean(search(pattern(written), text.as_text()) != nullptr);
  };
  return strict(Type::Boolean, compute, call.text(0), call.text(1));
}

Regex java_regex(std::string_view text) { return {text, {.dialect = Regex::Dialect::Java}}; }

Expr matched_part(const Call& call, const Pattern& pattern, size_t group) {
  const auto compute = [pattern, group](const Value& text, const Value& written) {
    const RegexMatch* match = search(pattern(written), text.as_text());
    return match != nullptr && match->group(group) ? Value::text(*match->group(group)) : Value();
  };
  return strict(Type::varchar(), compute, call.text(0), call.text(1));
}

Expr substring_regex(const Call& call) { return matched_part(call, {call.text(1), java_regex}, 0); }

Expr substring_similar(const Call& call) {
  const auto compile = [escape = std::string(escape_of(call))](std::string_view text) {
    return Regex(similar_to_regex(text, escape, true), {.dialect = Regex::Dialect::Java, .dot_matches_newline = true});
  };
  return matched_part(call, {call.text(1), compile}, 1);
}

size_t take_group_reference(TextCursor& in, const Regex& regex) {
  if (in.skip("{")) {
    const std::string_view name = in.take_while(is_word_char);
    const auto group = std::ranges::find(regex.named_groups(), name, &Regex::NamedGroup::name);
    if (in.skip("}") && group != regex.named_groups().end()) return group->index;
  } else if (is_digit(in.peek())) {
    // As in Java, further digits belong to the number only while there is such a group.
    size_t index = in.take(1)[0] - '0';
    while (is_digit(in.peek()) && index * 10 + (in.peek() - '0') <= regex.group_count())
      index = index * 10 + (in.take(1)[0] - '0');
    if (index <= regex.group_count()) return index;
  }
  fail_row(kArgumentError, "a $ in the replacement names no group of the pattern; write \\$ for the sign itself");
}

void append_replacement(std::string& out, std::string_view replacement, const Regex& regex, const RegexMatch& match) {
  for (TextCursor in(replacement, {}); !in.at_end();) {
    if (in.skip("$")) {
      out += match.group(take_group_reference(in, regex)).value_or("");
    } else {
      in.skip("\\");
      out += in.take(1);
    }
  }
}

std::string replace(std::string_view text, const Regex& regex, std::string_view replacement, size_t from,
                    int64_t which) {
  std::string out;
  size_t copied = 0;
  for (int64_t count = 1; from <= text.size() && (which == 0 || count <= which); ++count) {
    const RegexMatch* match = search(regex, text, from);
    if (match == nullptr || out.size() > 4 * size_t{kLongestString}) break;
    const std::string_view found = *match->group(0);
    const size_t start = text.empty() ? 0 : found.data() - text.data();
    if (which == 0 || count == which) {
      append_replacement(out += text.substr(copied, start - copied), replacement, regex, *match);
      copied = start + found.size();
    }
    from = start + (found.empty() ? std::max<size_t>(utf8_sequence_length(text.substr(start)), 1) : found.size());
  }
  return out += text.substr(copied);
}

Expr regex_replace(const Call& call) {
  const auto compute = [pattern = Pattern(call.text(1), java_regex)](const Value& value, const Value& written,
                                                                     const Value& with, const Value& start,
                                                                     const Value& which, Arena& arena) {
    if (start.as_integer() < 1 || which.as_integer() < 0) {
      fail_row(kArgumentError, "REGEX_REPLACE needs a start from 1 and an occurrence from 0");
    }
    const std::string_view text = value.as_text();
    const size_t from = utf8_prefix(text, start.as_integer() - 1).size();
    if (from == text.size() && start.as_integer() > 1) return value;
    const std::string result = replace(text, pattern(written), with.as_text(), from, which.as_integer());
    return Value::text(arena.copy(utf8_prefix(result, kLongestString)));
  };
  return strict(Type::varchar(), compute, call.text(0), call.text(1), call.text(2), call.integer(3), call.integer(4));
}

constexpr Function kPatternFunctions[] = {
    {"LIKE", 2, 3, matches_pattern},
    {"SIMILAR TO", 2, 3, matches_pattern},
    {"SUBSTRING REGEX", 2, 2, substring_regex},
    {"SUBSTRING SIMILAR", 3, 3, substring_similar},
    {"REGEX_REPLACE", 5, 5, regex_replace},
};

}  // namespace

std::span<const Function> pattern_functions() { return kPatternFunctions; }

}  // namespace lagline::sql
