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
constexpr int64_t kMostPeriods = 100'000;
/// Stands for a date while an entry is made into globs, since a `*` would make its other characters special too.
constexpr char kDateMark = '\0';

Duration period_of(char letter) {
  if (std::string_view("SsTXrcLN+").find(letter) != std::string_view::npos) return 1s;
  // Every zone's hours and days start at a quarter of an hour.
  return letter == 'M' || letter == 'R' ? 1min : 15min;
}

/// A date takes in the stars beside it, since two in a row would stand for any folders.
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

void DatedPaths::exclude_file(std::string_view path) { timeless_.excluded.push_back(escape_glob(path)); }

void DatedPaths::add(std::string_view entry, std::vector<std::string>& timeless, std::vector<Entry>& dated) const {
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
  if (!period) return append(timeless, globs);
  for (std::string& glob : globs) glob = with_stars(glob);
  dated.push_back({Strftime(entry), *period, std::move(globs)});
}

void DatedPaths::add_globs(const Entry& entry, Instant first, Instant last, std::vector<std::string>& globs) const {
  std::set<std::string> paths{entry.format.format(Moment::of(last), zone_)};
  const Duration step = entry.shortest_period;
  for (Instant time = std::max(first, last - kMostPeriods * step); time < last; time += step) {
    paths.insert(entry.format.format(Moment::of(time), zone_));
  }
  for (const std::string& path : paths) append(globs, globs_for(path, policy_));
}

PathPatterns DatedPaths::between(Instant first, Instant last) const {
  PathPatterns patterns = timeless_;
  for (const Entry& entry : included_) add_globs(entry, first, last, patterns.included);
  for (const Entry& entry : excluded_) add_globs(entry, last, last, patterns.excluded);
  return patterns;
}

PathPatterns DatedPaths::at_any_time() const {
  PathPatterns patterns = timeless_;
  for (const Entry& entry : included_) append(patterns.included, entry.any_date);
  return patterns;
}

}  // namespace lagline::tail
