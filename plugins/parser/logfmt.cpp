#include <algorithm>

#include "formats/numeral.h"
#include "formats/text.h"
#include "plugins/parser/parse_options.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

struct LogfmtParser {
  ParseOptions common;

  static void describe(Schema<LogfmtParser>& s) {
    s.summary("Reads `key=value` pairs between blanks. Blank lines are skipped.");
    s.from_fluentd();
    s.include(&LogfmtParser::common);
    s.example({.in = R"(level=warn msg="disk is full" free=0.5 retry)",
               .out = R"({"level":"warn","msg":"disk is full","free":0.5,"retry":true})"});
  }

  void configure(const Setup& setup) { common.configure(setup); }

  void read(const Line& line) const {
    std::string_view rest = trim(line.text);
    if (rest.empty()) return;
    Record& record = line.add_record();
    for (; !rest.empty(); rest = trim(rest)) {
      if (record.fields().size() == kMaxPartsOfLine) {
        line.batch.records.pop_back();
        return line.reject(kTooManyValuesReason, "it holds more than 262,144 pairs");
      }
      const std::string_view key = take_word(rest, '=', record.arena());
      const bool has_value = rest.starts_with('=') && rest.size() > 1 && !is_space(rest[1]);
      if (rest.starts_with('=')) rest.remove_prefix(1);
      record.append(key, has_value ? take_value(rest, record.arena()) : Value::boolean(true));
    }
    merge_repeated_keys(record);
    common.finish(line);
  }

 private:
  static Value take_value(std::string_view& rest, Arena& arena) {
    const bool is_quoted = rest.starts_with('"');
    const std::string_view text = take_word(rest, ' ', arena);
    return !is_quoted && is_plain_number(text) ? number_spelt(text) : Value::text(text);
  }

  /// Takes a text in quotes, or else all up to a blank or `end`.
  static std::string_view take_word(std::string_view& rest, char end, Arena& arena) {
    if (rest.starts_with('"')) return take_quoted(rest, arena);
    const std::string_view word(rest.begin(),
                                std::ranges::find_if(rest, [&](char c) { return c == end || is_space(c); }));
    rest.remove_prefix(word.size());
    return word;
  }

  /// A quote that is not closed runs to the end of the line.
  static std::string_view take_quoted(std::string_view& rest, Arena& arena) {
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
    const std::string_view text = rest.substr(1, end - 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (text.find('"') == std::string_view::npos) return text;
    char* unescaped = arena.allocate<char>(text.size());
    size_t size = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      if (!text.substr(at).starts_with("\\\"")) unescaped[size++] = text[at];
    }
    return {unescaped, size};
  }

  /// As JSON spells one, so 007 is not. An exponent needs a point or a sign, since 12e34 is more often part of a hash.
  static bool is_plain_number(std::string_view text) {
    const auto skip = [&](std::string_view any_of) {
      const bool is_there = !text.empty() && any_of.find(text[0]) != std::string_view::npos;
      text.remove_prefix(is_there ? 1 : 0);
      return is_there;
    };
    const auto skip_digits = [&] {
      const size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
      text.remove_prefix(count);
      return count > 0;
    };
    skip("-");
    if (!skip("0") && !skip_digits()) return false;
    const bool has_point = skip(".");
    if (has_point && !skip_digits()) return false;
    if (skip("eE") && !((skip("+-") || has_point) && skip_digits())) return false;
    return text.empty();
  }
};

const RegisterParser<LogfmtParser> registered{"logfmt"};

}  // namespace
}  // namespace lagline
