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

  // These pass over a blank entry.
  void include(std::string_view entry) { add(entry, timeless_.included, included_); }
  void exclude(std::string_view entry) { add(entry, timeless_.excluded, excluded_); }
  /// Takes `path` as it is written.
  void exclude_file(std::string_view path);

  [[nodiscard]] bool has_dates() const { return !included_.empty() || !excluded_.empty(); }
  /// What is included at any time from `first` to `last`, without what is excluded at `last`.
  [[nodiscard]] PathPatterns between(Instant first, Instant last) const;
  /// Covers all that between() ever does, with `*` for the dates.
  [[nodiscard]] PathPatterns at_any_time() const;

 private:
  struct Entry {
    Strftime format;
    Duration shortest_period;  // for which it stays the same
    std::vector<std::string> any_date;
  };

  void add(std::string_view entry, std::vector<std::string>& timeless, std::vector<Entry>& dated) const;
  void add_globs(const Entry& entry, Instant first, Instant last, std::vector<std::string>& globs) const;

  GlobPolicy policy_ = GlobPolicy::BackwardCompatible;
  TimeZone zone_;
  PathPatterns timeless_;
  std::vector<Entry> included_;
  std::vector<Entry> excluded_;
};

}  // namespace lagline::tail
