#define ONIG_ESCAPE_UCHAR_COLLISION
#define ONIG_ESCAPE_REGEX_T_COLLISION
#include <oniguruma.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>

#include "formats/error.h"
#include "formats/regex_engines.h"

namespace lagline {
namespace {

void free_region(OnigRegion* region) { onig_region_free(region, 1); }

/// The per-thread state of a search.
struct OnigurumaWorkspace {
  static constexpr unsigned kMaxStackEntries = 4 << 20;  // of 32 bytes

  OnigurumaWorkspace() { onig_set_match_stack_limit_size_of_match_param(limits.get(), kMaxStackEntries); }

  std::unique_ptr<OnigMatchParam, FreeWith<onig_free_match_param>> limits{onig_new_match_param()};
  std::unique_ptr<OnigRegion, FreeWith<free_region>> region{onig_region_new()};
};

double thread_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

/// Returns what `search` gives with the highest limit on retries that it has time for.
///
/// Oniguruma can limit only retries, and what one costs varies a hundredfold with the pattern and the text. So a long
/// search is run again with higher limits, until its pace shows which limit the time allows.
template <class Search>
int search_in_time(const Search& search) {
  constexpr double kFirstLimit = 50'000;
  constexpr double kMaxSeconds = 1.5;  // for work that takes Ruby one second
  constexpr double kSecondsToMeasure = 0.01;
  const auto gave_up = [](int result) {
    return result == ONIGERR_RETRY_LIMIT_IN_MATCH_OVER || result == ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER;
  };
  double limit = kFirstLimit;
  int result = search(limit);
  while (gave_up(result)) {
    const double start = thread_cpu_seconds();
    result = search(limit *= 4);
    const double took = thread_cpu_seconds() - start;
    if (gave_up(result) && took > kSecondsToMeasure)
      return took < kMaxSeconds ? search(limit * kMaxSeconds / took) : result;
  }
  return result;
}

const OnigUChar* onig_bytes(std::string_view text) {
  return reinterpret_cast<const OnigUChar*>(text.empty() ? "" : text.data());
}

}  // namespace

OnigurumaPattern::OnigurumaPattern(std::string_view pattern, const Regex::Options& options) {
  static OnigEncoding utf8 = ONIG_ENCODING_UTF8;
  [[maybe_unused]] static const int initialised = onig_initialize(&utf8, 1);
  const OnigOptionType flags = (options.ignore_case ? ONIG_OPTION_IGNORECASE : ONIG_OPTION_NONE) |
                               (options.dot_matches_newline ? ONIG_OPTION_MULTILINE : ONIG_OPTION_NONE);
  OnigRegex code = nullptr;
  OnigErrorInfo details{};
  const OnigUChar* start = onig_bytes(pattern);
  if (const int error = onig_new(&code, start, start + pattern.size(), flags, utf8, ONIG_SYNTAX_RUBY, &details)) {
    std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
    onig_error_code_to_str(message.data(), error, &details);
    throw Error(reinterpret_cast<const char*>(message.data()));
  }
  code_.reset(code, onig_free);
}

Regex::Outcome OnigurumaPattern::search(std::string_view subject, size_t from, GroupBounds& bounds) const {
  if (subject.size() > INT_MAX) return Regex::Outcome::TooCostly;
  thread_local const OnigurumaWorkspace workspace;
  OnigRegion& region = *workspace.region;
  const OnigUChar* start = onig_bytes(subject);
  const OnigUChar* end = start + subject.size();
  OnigMatchParam* limits = workspace.limits.get();
  const int result = search_in_time([&](double retries) {
    onig_set_retry_limit_in_match_of_match_param(limits, static_cast<unsigned long>(retries));
    onig_set_retry_limit_in_search_of_match_param(limits, static_cast<unsigned long>(retries));
    return onig_search_with_param(code_.get(), start, end, start + from, end, &region, ONIG_OPTION_NONE, limits);
  });
  if (result == ONIG_MISMATCH) return Regex::Outcome::NoMatch;
  if (result < 0) return Regex::Outcome::TooCostly;
  bounds.clear();
  for (int group = 0; group < region.num_regs; ++group) {
    const bool took_part = region.beg[group] != ONIG_REGION_NOTPOS;
    // \K in a look-ahead can put the start after the end.
    bounds.push_back(took_part ? std::min(region.beg[group], region.end[group]) : std::string_view::npos);
    bounds.push_back(took_part ? region.end[group] : std::string_view::npos);
  }
  return Regex::Outcome::Match;
}

size_t OnigurumaPattern::group_count() const { return onig_number_of_captures(code_.get()); }

}  // namespace lagline
