#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/regex_engines.h"

namespace lagline {
namespace {

/// The per-thread state of a search. PCRE2's default JIT stack of 32 KiB fails on ordinary long lines.
struct Pcre2Workspace {
  static constexpr size_t kLargestStack = 8 << 20;
  static constexpr uint32_t kMaxSteps = 10'000'000;  // for each place where a match may start

  Pcre2Workspace() {
    pcre2_set_match_limit(context.get(), kMaxSteps);
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  void make_room_for(size_t groups) {
    if (groups <= capacity) return;
    data.reset(pcre2_match_data_create(static_cast<uint32_t>(groups), nullptr));
    capacity = groups;
  }

  std::unique_ptr<pcre2_jit_stack, FreeWith<pcre2_jit_stack_free>> stack{
      pcre2_jit_stack_create(32 << 10, kLargestStack, nullptr)};
  std::unique_ptr<pcre2_match_context, FreeWith<pcre2_match_context_free>> context{pcre2_match_context_create(nullptr)};
  std::unique_ptr<pcre2_match_data, FreeWith<pcre2_match_data_free>> data;
  size_t capacity = 0;
};

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

uint32_t number_info(const pcre2_code* code, uint32_t what) {
  uint32_t number = 0;
  pcre2_pattern_info(code, what, &number);
  return number;
}

}  // namespace

Pcre2Pattern::Pcre2Pattern(std::string_view pattern, const Regex::Options& options, Subjects subjects) {
  const uint32_t flags = PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C | (subjects == Subjects::Utf8 ? PCRE2_UTF : 0) |
                         (options.dialect == Regex::Dialect::Ruby ? PCRE2_MULTILINE : 0) |
                         (options.ignore_case ? PCRE2_CASELESS : 0) | (options.dot_matches_newline ? PCRE2_DOTALL : 0) |
                         (options.extended ? PCRE2_EXTENDED : 0) |
                         (options.whole_subject ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
  int error = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(code_units(pattern), pattern.size(), flags, &error, &offset, nullptr), pcre2_code_free);
  if (!code_) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    throw Error(reinterpret_cast<const char*>(message.data()));
  }
  // Where there is no machine code, the interpreter takes over.
  size_t machine_code_size = 0;
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  pcre2_pattern_info(code_.get(), PCRE2_INFO_JITSIZE, &machine_code_size);
  is_machine_code_ = machine_code_size > 0;
  group_count_ = number_info(code_.get(), PCRE2_INFO_CAPTURECOUNT);
}

Regex::Outcome Pcre2Pattern::search(std::string_view subject, size_t from, GroupBounds& bounds) const {
  thread_local Pcre2Workspace workspace;
  workspace.make_room_for(group_count_ + 1);
  const int groups_set = (is_machine_code_ ? pcre2_jit_match : pcre2_match)(
      code_.get(), code_units(subject), subject.size(), from, PCRE2_NO_UTF_CHECK, workspace.data.get(),
      workspace.context.get());
  if (groups_set == PCRE2_ERROR_NOMATCH) return Regex::Outcome::NoMatch;
  if (groups_set < 0) return Regex::Outcome::TooCostly;
  static_assert(PCRE2_UNSET == std::string_view::npos);
  const size_t* found = pcre2_get_ovector_pointer(workspace.data.get());
  bounds.assign(found, found + 2 * static_cast<size_t>(groups_set));
  return Regex::Outcome::Match;
}

std::vector<Regex::NamedGroup> Pcre2Pattern::named_groups() const {
  const uint8_t* entry = nullptr;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_NAMETABLE, &entry);
  std::vector<Regex::NamedGroup> groups(number_info(code_.get(), PCRE2_INFO_NAMECOUNT));
  for (Regex::NamedGroup& group : groups) {
    group = {reinterpret_cast<const char*>(entry + 2), static_cast<size_t>(entry[0] << 8 | entry[1])};
    entry += number_info(code_.get(), PCRE2_INFO_NAMEENTRYSIZE);
  }
  std::ranges::sort(groups, {}, &Regex::NamedGroup::index);
  return groups;
}

}  // namespace lagline
