#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "formats/config/section.h"
#include "pipeline/context/host.h"
#include "pipeline/context/reporter.h"

namespace lagline {

class OutputHandle;
class ComponentRegistry;
class HoldingFilter;
class Routes;
class Service;
class Setup;
class Stream;

/// What only the engine can do for a plugin; see Setup's methods of the same names.
class TopologyBuilder {
 public:
  virtual ~TopologyBuilder() = default;
  virtual const OutputHandle& add_output(const Section& section) = 0;
  virtual void add_service(Service& service, Reporter& reporter) = 0;
  virtual void add_joiner(std::shared_ptr<const HoldingFilter> joiner, const Reporter& owner) = 0;
  virtual const Routes& routes(const Parameter* label) = 0;
  [[nodiscard]] virtual std::string scope() const = 0;
};

/// What all the plugins of one config share while it loads.
struct LoadContext {
  const Host& host;
  Metrics& metrics;
  ComponentRegistry& components;
  TopologyBuilder& builder;
  std::vector<Error> errors;
  std::multimap<const Reporter*, std::string> skipped_options;
  size_t failures = 0;                                  // errors that have left a plugin unfinished
  std::map<std::string, Stream*, std::less<>> streams;  // null for one whose options are wrong
  std::multimap<const Reporter*, const Stream*> streams_used;
  std::map<std::string, Location> claims;
  std::vector<std::function<void()>> last_checks;
};

/// What a plugin may ask for while it is configured. All that it gives outlives the plugin; the Setup itself and
/// its section do not.
class Setup {
 public:
  Setup(const Section& section, LoadContext& loading, Reporter& reporter)
      : section_(section), loading_(loading), reporter_(reporter) {}

  /// The same plugin's view of one of its subsections.
  [[nodiscard]] Setup nested(const Section& section) const { return {section, loading_, reporter_}; }

  [[nodiscard]] const Section& section() const { return section_; }
  [[nodiscard]] const Host& host() const { return loading_.host; }
  [[nodiscard]] const Clock& clock() const { return loading_.host.clock; }
  [[nodiscard]] Reporter& reporter() const { return reporter_; }
  [[nodiscard]] Metrics& metrics() const { return loading_.metrics; }
  [[nodiscard]] ComponentRegistry& components() const { return loading_.components; }

  /// Where an option's value stands; the section's own place if the option is not written.
  [[nodiscard]] const Location& where(std::string_view option) const;

  void warn(const Location& at, std::string_view message) const;
  /// Notes an error and carries on, so that one run reports them all. Throwing Error from configure() notes one too.
  void add_error(Error error) const {
    loading_.errors.push_back(std::move(error));
    ++loading_.failures;
  }
  /// Notes an error in an option that the plugin can be checked without, so that its other faults show too.
  void skip_option(std::string name, Error error) const;
  /// Of the errors that are worse than that.
  [[nodiscard]] size_t error_count() const { return loading_.failures; }
  /// Like add_error(), but silent about what may only follow from an option that was skipped.
  void note_failure(Error error) const;

  /// The stream named by the option `stream`. Throws Error.
  [[nodiscard]] Stream& stream() const;

  /// The output in a subsection such as <store>, with counters of its own. Its errors are noted.
  [[nodiscard]] const OutputHandle& add_output(const Section& section) const {
    return loading_.builder.add_output(section);
  }
  /// Gives a service of this plugin's a thread. The service must last as long as the plugin.
  void add_service(Service& service) const { loading_.builder.add_service(service, reporter_); }
  /// Sends the records that this source emits, or that this <match> takes, through `joiner` first. Throws Error in any
  /// other plugin.
  void add_joiner(std::shared_ptr<const HoldingFilter> joiner) const {
    loading_.builder.add_joiner(std::move(joiner), reporter_);
  }
  /// The list that `label` names; without one, the list that this plugin stands in. Throws Error.
  [[nodiscard]] const Routes& routes(const Parameter* label) const { return loading_.builder.routes(label); }
  /// The <worker> and the <label> that this plugin stands in; empty at the top level.
  [[nodiscard]] std::string scope() const { return loading_.builder.scope(); }

  /// Runs `check` when every plugin has been made, if all could be made. An Error that it throws is noted.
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
  LoadContext& loading_;
  Reporter& reporter_;
};

/// `@type`, `@id` or `@log_level`, also in its old spelling without the @. Null if it is absent or nil.
const Parameter* find_system_parameter(const Section& section, std::string_view name);

/// `path` as seen from the folder of the file that `written_at` is in.
std::string path_beside(const Location& written_at, std::string_view path);

}  // namespace lagline
