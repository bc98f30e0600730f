#include "plugins/input/tail/dated_paths.h"

#include <algorithm>
#include <array>
#include <set>

#include "formats/text.h"
#include "pipeline/os/glob.h"

namespace lagline::tail {
namespace {

using namespace std::chrono_literals;

/// How far back a restart looks: nearly three years for hours and days, 69 days for minutes, a day for seconds.
constexpr int64_t kMaxPeriods = 100'000;
/// A placeholder for a date while an entry is turned into globs. A `*` would make the other characters special too.
constexpr char kDateMark = '\0';

Duration period_of(char letter) {
  if (std::string_view("SsTXrcLN+").find(letter) != std::string_view::npos) return 1s;
  // In every time zone, hours and days start at a multiple of 15 minutes.
  return letter == 'M' || letter == 'R' ? 1min : 15min;
}

/// A date is merged with any stars next to it, because `**` would match any number of folders.
std::string with_stars(std::string glob) {
  constexpr std::array kWild{kDateMark, '*'};
  const std::string_view wild(kWild.data(), kWild.size());
  for (size_t mark = 0; (mark = glob.find(kDateMark)) != std::string::npos;) {
    const size_t start = glob.find_last_not_of(wild, mark) + 1;
    glob.replace(start, glob.find_first_not_of(wild, mark) - start, "*");
  }
  return glob;
}

void append(std::vector<std::string>& globs, const std::vector<std::string>& more) {
  globs.insert(globs.end(), more.begin(), more.end());
}

}  // namespace

void DatedPaths::exclude_file(std::string_view path) { undated_.excluded.push_back(escape_glob(path)); }

void DatedPaths::add(std::string_view entry, std::vector<std::string>& undated, std::vector<Entry>& dated) const {
  entry = trim(entry);
  if (entry.empty()) return;
  std::optional<Duration> period;
  std::string marked;
  for (const TimeDirective& directive : split_time_format(entry)) {
    std::string sample = directive.letter == 0 ? directive.text : Strftime(directive.text).format({}, zone_);
    if (sample != directive.text && directive.letter != '%') {
      period = std::min(period.value_or(Duration::max()), period_of(directive.letter));
      std::ranges::replace_if(
          sample, [](char c) { return c != '/'; }, kDateMark);
    }
    marked += sample;
  }
  std::vector<std::string> globs = globs_for(marked, policy_);
  if (!period) return append(undated, globs);
  for (std::string& glob : globs) glob = with_stars(glob);
  dated.push_back({Strftime(entry), *period, std::move(globs)});
}

void DatedPaths::add_globs(const Entry& entry, Instant first, Instant last, std::vector<std::string>& globs) const {
  std::set<std::string> paths{entry.format.format(Moment::of(last), zone_)};
  const Duration step = entry.shortest_period;
  for (Instant time = std::max(first, last - kMaxPeriods * step); time < last; time += step) {
    paths.insert(entry.format.format(Moment::of(time), zone_));
  }
  for (const std::string& path : paths) append(globs, globs_for(path, policy_));
}

PathPatterns DatedPaths::between(Instant first, Instant last) const {
  PathPatterns patterns = undated_;
  for (const Entry& entry : included_) add_globs(entry, first, last, patterns.included);
  for (const Entry& entry : excluded_) add_globs(entry, last, last, patterns.excluded);
  return patterns;
}

PathPatterns DatedPaths::at_any_time() const {
  PathPatterns patterns = undated_;
  for (const Entry& entry : included_) append(patterns.included, entry.any_date);
  return patterns;
}

}  // namespace lagline::tail
