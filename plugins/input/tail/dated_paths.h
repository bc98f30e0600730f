#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/time/ruby_format.h"
#include "plugins/input/tail/path_patterns.h"

namespace lagline::tail {

/// The entries of `path` and `exclude_path`, which may hold strftime directives.
class DatedPaths {
 public:
  DatedPaths() = default;
  DatedPaths(GlobPolicy policy, TimeZone zone) : policy_(policy), zone_(zone) {}

  // These ignore a blank entry.
  void include(std::string_view entry) { add(entry, undated_.included, included_); }
  void exclude(std::string_view entry) { add(entry, undated_.excluded, excluded_); }
  /// Treats `path` as a literal name, not as a pattern.
  void exclude_file(std::string_view path);

  [[nodiscard]] bool has_dates() const { return !included_.empty() || !excluded_.empty(); }
  /// The patterns included at any time from `first` to `last`, minus those excluded at `last`.
  [[nodiscard]] PathPatterns between(Instant first, Instant last) const;
  /// Patterns with `*` in place of the dates. They match everything that between() can match.
  [[nodiscard]] PathPatterns at_any_time() const;

 private:
  struct Entry {
    Strftime format;
    Duration shortest_period;  // the shortest time for which the path stays the same
    std::vector<std::string> any_date;
  };

  void add(std::string_view entry, std::vector<std::string>& undated, std::vector<Entry>& dated) const;
  void add_globs(const Entry& entry, Instant first, Instant last, std::vector<std::string>& globs) const;

  GlobPolicy policy_ = GlobPolicy::BackwardCompatible;
  TimeZone zone_;
  PathPatterns undated_;
  std::vector<Entry> included_;
  std::vector<Entry> excluded_;
};

}  // namespace lagline::tail
