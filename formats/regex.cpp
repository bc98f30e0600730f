#include "formats/regex.h"

#include <algorithm>
#include <cstring>

#include "formats/byte_scan.h"
#include "formats/error.h"
#include "formats/regex_engines.h"
#include "formats/regex_java.h"
#include "formats/regex_ruby.h"
#include "formats/text.h"

namespace lagline {
namespace {

using Subjects = Pcre2Pattern::Subjects;

// U+FFFD is this many bytes longer than the byte that it replaces.
constexpr size_t kRepairGrowth = 2;

std::optional<Pcre2Pattern> compile_if_possible(std::string_view pattern, const Regex::Options& options,
                                                Subjects subjects) {
  try {
    return Pcre2Pattern(pattern, options, subjects);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_all_ascii(std::string_view text) {
  return scan::find_rare<scan::NotAscii>(text.begin(), text.end()) == text.end();
}

}  // namespace

RegexSubject::RegexSubject(std::string_view text) : text_(text.empty() ? "" : text), is_ascii_(is_all_ascii(text)) {
  if (is_ascii_) return;
  for (size_t at = 0; at < text.size();) {
    const size_t size = static_cast<unsigned char>(text[at]) < 0x80 ? 1 : valid_non_ascii_prefix(text.substr(at));
    if (size == 0) stray_bytes_.push_back(at);
    at += std::max<size_t>(size, 1);
  }
  if (!stray_bytes_.empty()) repaired_ = valid_utf8(text);
}

size_t RegexSubject::to_repaired(size_t position) const {
  return position + kRepairGrowth * (std::ranges::lower_bound(stray_bytes_, position) - stray_bytes_.begin());
}

size_t RegexSubject::to_original(size_t position) const {
  const auto is_before = [&](const size_t& stray) {
    return stray + kRepairGrowth * (&stray - stray_bytes_.data()) < position;
  };
  return position - kRepairGrowth * (std::ranges::partition_point(stray_bytes_, is_before) - stray_bytes_.begin());
}

/// Oniguruma runs any Ruby pattern. PCRE2 runs it instead, far faster, wherever that gives the same result.
struct Regex::Compiled {
  void compile_java(std::string_view pattern, const Options& options) {
    const std::string translated = translate_java_pattern(pattern);
    for_utf8.emplace(translated, options, Subjects::Utf8);
    for_bytes = compile_if_possible(translated, options, Subjects::Bytes);
    group_count = for_utf8->group_count();
    named_groups = for_utf8->named_groups();
  }

  void compile_ruby(std::string_view pattern, const Options& options) {
    RubyTranslation translated = translate_ruby_pattern(pattern, options);
    const Options flags{.ignore_case = options.ignore_case, .dot_matches_newline = options.dot_matches_newline};
    oniguruma.emplace(translated.for_oniguruma, flags);
    group_count = oniguruma->group_count();
    named_groups = std::move(translated.named_groups);
    if (!translated.for_pcre2) return;
    for_bytes = compile_if_possible(*translated.for_pcre2, flags, Subjects::Bytes);
    if (!translated.needs_unicode_tables) for_utf8 = compile_if_possible(*translated.for_pcre2, flags, Subjects::Utf8);
  }

  /// `text` is valid UTF-8.
  Outcome search_as_ruby(std::string_view text, bool is_ascii, size_t from, GroupBounds& bounds) const {
    while (from < text.size() && is_utf8_continuation(text[from])) ++from;
    if (const std::optional<Pcre2Pattern>& quick = is_ascii && for_bytes ? for_bytes : for_utf8) {
      // PCRE2's steps say little about the time that Ruby would take, so Oniguruma decides a long search.
      const Outcome result = quick->search(text, from, bounds);
      if (result != Outcome::TooCostly) return result;
    }
    return oniguruma->search(text, from, bounds);
  }

  Outcome search_as_java(std::string_view text, bool is_utf8, size_t from, GroupBounds& bounds) const {
    const bool within_character = from < text.size() && is_utf8_continuation(text[from]);
    const std::optional<Pcre2Pattern>& code = is_utf8 && !within_character ? for_utf8 : for_bytes;
    return code ? code->search(text, from, bounds) : Outcome::NoMatch;
  }

  std::optional<Pcre2Pattern> for_utf8;
  std::optional<Pcre2Pattern> for_bytes;      // none if the pattern names characters that do not fit a byte
  std::optional<OnigurumaPattern> oniguruma;  // none for Java's dialect
  size_t group_count = 0;
  std::vector<NamedGroup> named_groups;
};

Regex::Regex(std::string_view pattern, Options options) {
  auto compiled = std::make_shared<Compiled>();
  try {
    options.dialect == Dialect::Ruby ? compiled->compile_ruby(pattern, options)
                                     : compiled->compile_java(pattern, options);
  } catch (const Error& error) {
    fail("the regular expression /{}/ is not valid: {}", printable(pattern), error.cause());
  }
  compiled_ = std::move(compiled);
}

Regex Regex::from_config(std::string_view text) {
  const size_t close = text.rfind('/');
  const bool delimited = text.starts_with('/') && close > 0 && text.find_first_not_of("imx", close + 1) == text.npos;
  if (!delimited) return {text, {}};
  const auto has_flag = [&](char flag) { return text.find(flag, close) != std::string_view::npos; };
  return {text.substr(1, close - 1),
          {.ignore_case = has_flag('i'), .dot_matches_newline = has_flag('m'), .extended = has_flag('x')}};
}

Regex::Outcome Regex::search(std::string_view subject, RegexMatch& match, size_t from) const {
  return search(RegexSubject(subject), match, from);
}

Regex::Outcome Regex::search(const RegexSubject& subject, RegexMatch& match, size_t from) const {
  match.subject_ = subject.text_;
  match.bounds_.clear();
  if (from > subject.text_.size()) return Outcome::NoMatch;
  const bool is_utf8 = subject.stray_bytes_.empty();
  Outcome result{};
  if (!compiled_->oniguruma) {
    result = compiled_->search_as_java(subject.text_, is_utf8, from, match.bounds_);
  } else if (is_utf8) {
    result = compiled_->search_as_ruby(subject.text_, subject.is_ascii_, from, match.bounds_);
  } else {
    result = compiled_->search_as_ruby(subject.repaired_, false, subject.to_repaired(from), match.bounds_);
    for (size_t& bound : match.bounds_) bound = bound == std::string_view::npos ? bound : subject.to_original(bound);
  }
  return result;
}

bool Regex::matches(std::string_view subject) const {
  thread_local RegexMatch match;
  return search(subject, match) == Outcome::Match;
}

size_t Regex::group_count() const { return compiled_->group_count; }
const std::vector<Regex::NamedGroup>& Regex::named_groups() const { return compiled_->named_groups; }

}  // namespace lagline
