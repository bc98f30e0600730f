#include "formats/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/regex_dialects.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr uint32_t kMatchLimit = 10'000'000;
constexpr size_t kLargestJitStack = 8 << 20;

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};
using CompiledPattern = std::unique_ptr<pcre2_code, FreeWith<pcre2_code_free>>;

/// Limits and a JIT stack for the calling thread. PCRE2's default stack of 32 KiB fails on ordinary long lines.
pcre2_match_context* thread_context() {
  struct Context {
    std::unique_ptr<pcre2_jit_stack, FreeWith<pcre2_jit_stack_free>> stack{
        pcre2_jit_stack_create(32 << 10, kLargestJitStack, nullptr)};
    std::unique_ptr<pcre2_match_context, FreeWith<pcre2_match_context_free>> context{
        pcre2_match_context_create(nullptr)};
    Context() {
      pcre2_set_match_limit(context.get(), kMatchLimit);
      pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    }
  };
  thread_local const Context context;
  return context.context.get();
}

CompiledPattern compile(std::string_view pattern, uint32_t flags, std::string& problem) {
  int error = 0;
  size_t offset = 0;
  const auto* bytes = reinterpret_cast<PCRE2_SPTR>(pattern.empty() ? "" : pattern.data());
  CompiledPattern code(pcre2_compile(bytes, pattern.size(), flags, &error, &offset, nullptr));
  if (code) {
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // where it fails, the interpreter takes over
  } else {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    problem = reinterpret_cast<const char*>(message.data());
  }
  return code;
}

uint32_t number_info(const pcre2_code* code, uint32_t what) {
  uint32_t number = 0;
  pcre2_pattern_info(code, what, &number);
  return number;
}

std::vector<Regex::NamedGroup> read_named_groups(const pcre2_code* code) {
  const uint8_t* entry = nullptr;
  pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, &entry);
  std::vector<Regex::NamedGroup> groups(number_info(code, PCRE2_INFO_NAMECOUNT));
  for (Regex::NamedGroup& group : groups) {
    group = {reinterpret_cast<const char*>(entry + 2), static_cast<size_t>(entry[0] << 8 | entry[1])};
    entry += number_info(code, PCRE2_INFO_NAMEENTRYSIZE);
  }
  std::ranges::sort(groups, {}, &Regex::NamedGroup::index);
  return groups;
}

}  // namespace

struct RegexMatch::State {
  std::unique_ptr<pcre2_match_data, FreeWith<pcre2_match_data_free>> data;
  std::string_view subject;
  size_t groups_set = 0;
};

RegexMatch::RegexMatch() : state_(std::make_unique<State>()) {}
RegexMatch::~RegexMatch() = default;

std::optional<std::string_view> RegexMatch::group(size_t index) const {
  if (index >= state_->groups_set) return std::nullopt;
  const size_t* bounds = pcre2_get_ovector_pointer(state_->data.get()) + 2 * index;
  if (bounds[0] == PCRE2_UNSET) return std::nullopt;
  return state_->subject.substr(bounds[0], bounds[1] - bounds[0]);
}

struct Regex::Compiled {
  CompiledPattern for_utf8;
  CompiledPattern for_bytes;  // null if the pattern names characters that do not fit a byte
  size_t group_count = 0;
  std::vector<NamedGroup> named_groups;
};

Regex::Regex(std::string_view pattern, Options options) {
  const bool ruby = options.dialect == Dialect::Ruby;
  const TranslatedPattern translated = translate_pattern(pattern, options.dialect);
  const uint32_t flags = PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C | (ruby ? PCRE2_MULTILINE : 0) |
                         (translated.names.empty() ? 0 : PCRE2_NO_AUTO_CAPTURE) |
                         (options.ignore_case ? PCRE2_CASELESS : 0) | (options.dot_matches_newline ? PCRE2_DOTALL : 0) |
                         (options.extended ? PCRE2_EXTENDED : 0) |
                         (options.whole_subject ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);

  auto compiled = std::make_shared<Compiled>();
  std::string problem;
  compiled->for_utf8 = compile(translated.pattern, flags | PCRE2_UTF, problem);
  if (!compiled->for_utf8) fail("the regular expression /{}/ is not valid: {}", printable(pattern), problem);
  compiled->for_bytes = compile(translated.pattern, flags, problem);
  compiled->group_count = number_info(compiled->for_utf8.get(), PCRE2_INFO_CAPTURECOUNT);
  compiled->named_groups = read_named_groups(compiled->for_utf8.get());
  if (!translated.names.empty()) {
    for (NamedGroup& group : compiled->named_groups) {
      const auto number = group.name.starts_with('n') ? parse_integer(group.name.substr(1)) : std::nullopt;
      if (number && static_cast<size_t>(*number) < translated.names.size()) group.name = translated.names[*number];
    }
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
  RegexSubject once(subject);
  return search(once, match, from);
}

Regex::Outcome Regex::search(RegexSubject& subject, RegexMatch& match, size_t from) const {
  const std::string_view text = subject.text_;
  RegexMatch::State& state = *match.state_;
  if (!state.data || pcre2_get_ovector_count(state.data.get()) <= compiled_->group_count) {
    state.data.reset(pcre2_match_data_create(static_cast<uint32_t>(compiled_->group_count + 1), nullptr));
  }
  state.subject = text.empty() ? "" : text;
  const auto run = [&](const CompiledPattern& code, uint32_t flags) {
    return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(state.subject.data()), text.size(), from, flags,
                       state.data.get(), thread_context());
  };
  const auto not_utf8 = [](int result) {
    return (result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21) || result == PCRE2_ERROR_BADUTFOFFSET;
  };
  const bool within_character = from < text.size() && is_utf8_continuation(text[from]);
  int result = PCRE2_ERROR_BADUTFOFFSET;
  if (subject.is_utf8_.value_or(true) && !within_character) {
    result = run(compiled_->for_utf8, subject.is_utf8_ ? PCRE2_NO_UTF_CHECK : 0);
  }
  subject.is_utf8_ = !not_utf8(result);
  if (not_utf8(result)) result = compiled_->for_bytes ? run(compiled_->for_bytes, 0) : PCRE2_ERROR_NOMATCH;
  state.groups_set = std::max(result, 0);
  return result > 0 ? Outcome::Match : result == PCRE2_ERROR_NOMATCH ? Outcome::NoMatch : Outcome::TooCostly;
}

bool Regex::matches(std::string_view subject) const {
  thread_local RegexMatch match;
  return search(subject, match) == Outcome::Match;
}

size_t Regex::group_count() const { return compiled_->group_count; }
const std::vector<Regex::NamedGroup>& Regex::named_groups() const { return compiled_->named_groups; }

}  // namespace lagline
