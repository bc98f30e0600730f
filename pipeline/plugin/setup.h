#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/config/section.h"
#include "pipeline/plugin/host.h"
#include "pipeline/plugin/reporter.h"

namespace lagline {

class Outlet;
class Roster;
class Routes;
class Setup;
class Source;
class Stream;

/// What only the engine can do for a plugin; see Setup's methods of the same names.
class Wiring {
 public:
  virtual ~Wiring() = default;
  virtual const Outlet& add_output(const Section& section) = 0;
  virtual void add_sender(Source& sender, Reporter& reporter) = 0;
  virtual const Routes& routes(const Parameter* label) = 0;
  [[nodiscard]] virtual std::string scope() const = 0;
};

/// What all the plugins of one config share while it loads.
struct Loading {
  const Host& host;
  Metrics& metrics;
  Roster& roster;
  Wiring& wiring;
  std::vector<Error> errors;
  std::map<std::string, Stream*, std::less<>> streams;  // null for one whose options are wrong
  std::multimap<const Reporter*, const Stream*> streams_used;
  std::map<std::string, Location> claims;
  std::vector<std::function<void()>> last_checks;
};

/// What a plugin may ask for while it is configured. All that it gives outlives the plugin; the Setup itself and
/// its section do not.
class Setup {
 public:
  Setup(const Section& section, Loading& loading, Reporter& reporter)
      : section_(section), loading_(loading), reporter_(reporter) {}

  /// The same plugin's view of one of its subsections.
  [[nodiscard]] Setup nested(const Section& section) const { return {section, loading_, reporter_}; }

  [[nodiscard]] const Section& section() const { return section_; }
  [[nodiscard]] const Host& host() const { return loading_.host; }
  [[nodiscard]] const Clock& clock() const { return loading_.host.clock; }
  [[nodiscard]] Reporter& reporter() const { return reporter_; }
  [[nodiscard]] Metrics& metrics() const { return loading_.metrics; }
  [[nodiscard]] Roster& roster() const { return loading_.roster; }

  /// Where an option's value stands; the section's own place if the option is not written.
  [[nodiscard]] const Location& where(std::string_view option) const;

  void warn(const Location& at, std::string_view message) const;
  /// Notes an error and carries on, so that one run reports them all. Throwing Error from configure() notes one too.
  void add_error(Error error) const { loading_.errors.push_back(std::move(error)); }
  [[nodiscard]] size_t error_count() const { return loading_.errors.size(); }

  /// The stream named by the option `stream`. Throws Error.
  [[nodiscard]] Stream& stream() const;
  [[nodiscard]] std::vector<Stream*> streams() const;

  /// The output in a subsection such as <store>, with counters of its own. Its errors are noted.
  [[nodiscard]] const Outlet& add_output(const Section& section) const { return loading_.wiring.add_output(section); }
  /// Gives an output a thread for emptying its buffer. Senders start before the sources and stop after them.
  void add_sender(Source& sender) const { loading_.wiring.add_sender(sender, reporter_); }
  /// The list that `label` names; without one, the list that this plugin stands in. Throws Error.
  [[nodiscard]] const Routes& routes(const Parameter* label) const { return loading_.wiring.routes(label); }
  /// The <worker> and the <label> that this plugin stands in; empty at the top level.
  [[nodiscard]] std::string scope() const { return loading_.wiring.scope(); }

  /// Runs `check` when every plugin has been made, if nothing else is wrong. An Error that it throws is noted.
  void once_loaded(std::function<void()> check) const { loading_.last_checks.push_back(std::move(check)); }

  /// Takes something that only one plugin may have, such as "pos_file /var/a.pos". Throws Error, ending in `advice`.
  void claim(const std::string& what, std::string_view advice) const;
  /// The name that this plugin's state is stored under: its @id, else its type and `identity`. Throws Error if
  /// another plugin has the same within `scope`.
  [[nodiscard]] std::string state_name(std::string_view identity, std::string_view scope = {}) const;
  /// What that name would be without an @id. It claims nothing.
  [[nodiscard]] std::string state_name_without_id(std::string_view identity) const;

 private:
  const Section& section_;
  Loading& loading_;
  Reporter& reporter_;
};

/// `@type`, `@id` or `@log_level`, also in its old spelling without the @. Null if it is absent or nil.
const Parameter* find_system_parameter(const Section& section, std::string_view name);

/// `path` as seen from the folder of the file that `written_at` is in.
std::string path_beside(const Location& written_at, std::string_view path);

}  // namespace lagline
