#include "pipeline/cli/latency_flags.h"

#include "formats/text.h"

namespace lagline {
namespace {

template <class Action>
auto in_flag(std::string_view flag, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", flag, error.cause());
  }
}

/// Gives each `[NAME=]TEXT` to the stamp of that name, or to all that have a key.
template <class Assign>
void assign_to_stamps(const std::vector<std::string>& settings, std::vector<Stamp>& stamps, Assign assign) {
  std::vector<std::string_view> names;
  for (const Stamp& stamp : stamps) names.emplace_back(stamp.name);
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    const std::string name = equals == std::string::npos ? "" : setting.substr(0, equals);
    if (!name.empty() && std::ranges::find(names, name) == names.end()) {
      fail("there is no stamp {}{}", printable(name), suggestion(name, names));
    }
    for (Stamp& stamp : stamps) {
      if (name.empty() ? stamp.key.has_value() : stamp.name == name) assign(stamp, setting.substr(equals + 1));
    }
  }
}

ReportOptions with_flags(ReportOptions options, const LatencyCommand& flags, Instant now) {
  const auto set = [&](std::string_view flag, const std::optional<std::string>& text, std::string_view option) {
    if (text) in_flag(flag, [&] { describe<ReportOptions>().assign(&options, option, *text); });
  };
  set("--window", flags.window, "window");
  set("--threshold", flags.threshold, "threshold");
  set("--skew-tolerance", flags.skew_tolerance, "skew_tolerance");
  set("--max-groups", flags.max_groups, "max_groups");
  if (!flags.group_by.empty()) options.group_by.clear();
  for (const std::string& field : flags.group_by) in_flag("--group-by", [&] { options.group_by.emplace_back(field); });

  if (!flags.stamps.empty()) options.stamps.clear();
  for (const std::string& text : flags.stamps) {
    Stamp& stamp = options.stamps.emplace_back();
    stamp.name = text.substr(0, text.find('='));
    in_flag("--stamp", [&] { stamp.key.emplace(text.substr(text.find('=') + 1)); });
  }
  assign_to_stamps(flags.patterns, options.stamps, [](Stamp& stamp, const auto& text) { stamp.pattern = text; });
  assign_to_stamps(flags.time_formats, options.stamps,
                   [](Stamp& stamp, const auto& text) { stamp.time_format = text; });
  assign_to_stamps(flags.timezones, options.stamps, [](Stamp& stamp, const auto& text) {
    stamp.timezone = in_flag("--timezone", [&] { return TimeZone::parse(text); });
  });
  for (Stamp& stamp : options.stamps) in_flag("--stamp " + printable(stamp.name), [&] { stamp.compile(now); });
  options.check();
  return options;
}

ReportOptions default_options() {
  ReportOptions options;
  describe<ReportOptions>().assign_defaults(&options);
  return options;
}

/// The last --timezone that is for no stamp in particular.
TimeZone zone_of_bounds(const LatencyCommand& flags) {
  TimeZone zone = TimeZone::local();
  for (const std::string& text : flags.timezones) {
    if (text.find('=') == std::string::npos) zone = in_flag("--timezone", [&] { return TimeZone::parse(text); });
  }
  return zone;
}

}  // namespace

ReportOptions report_options_of(const LatencyCommand& command, const ReportOptions* configured, Instant now) {
  return with_flags(configured != nullptr ? *configured : default_options(), command, now);
}

TimeRange time_range_of(const LatencyCommand& command, Instant now) {
  return TimeRange::parse(command.from, command.to, zone_of_bounds(command), now);
}

}  // namespace lagline
