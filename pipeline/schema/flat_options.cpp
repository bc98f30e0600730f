#include "pipeline/schema/flat_options.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/schema/option_types.h"
#include "pipeline/schema/registry.h"

namespace lagline {
namespace {

using Renaming = std::pair<std::string_view, std::string_view>;

constexpr auto kBufferOptions = std::to_array<Renaming>({
    {"buffer_type", "@type"},
    {"buffer_path", "path"},
    {"num_threads", "flush_thread_count"},
    {"buffer_chunk_limit", "chunk_limit_size"},
    {"buffer_queue_limit", "queue_limit_length"},
    {"buffer_queue_full_action", "overflow_action"},
    {"retry_limit", "retry_max_times"},
    {"disable_retry_limit", "retry_forever"},
    {"retry_wait", "retry_wait"},
    {"max_retry_wait", "retry_max_interval"},
    {"try_flush_interval", "flush_thread_interval"},
    {"queued_chunk_flush_interval", "flush_thread_burst_interval"},
    {"time_slice_wait", "timekey_wait"},
    {"flush_interval", "flush_interval"},
    {"flush_at_shutdown", "flush_at_shutdown"},
});

bool declares(const Description& description, std::string_view key) {
  return std::ranges::any_of(description.options,
                             [&](const OptionSpec& option) { return option.name == key || option.alias_name == key; });
}

std::string_view finest_unit_in(std::string_view time_format) {
  const auto has = [&](std::string_view letters) {
    return std::ranges::any_of(split_time_format(time_format), [&](const TimeDirective& directive) {
      return letters.find(directive.letter) != std::string_view::npos;
    });
  };
  return has("STXs") ? "1s" : has("MR") ? "1m" : has("Hk") ? "1h" : "1d";
}

class FlatOptionConverter {
 public:
  FlatOptionConverter(const Section& written, const Description& plugin)
      : written_(written), plugin_(plugin), result_(written) {}

  Section run() && {
    nest("parse", [&](Section& into, const SectionSpec& spec) { fill_plugin(into, PluginKind::Parser, spec); });
    if (written_.name != "secondary") nest("buffer", [&](Section& into, const SectionSpec&) { fill_buffer(into); });
    nest("format", [&](Section& into, const SectionSpec& spec) { fill_plugin(into, PluginKind::Formatter, spec); });
    nest("inject", [&](Section& into, const SectionSpec&) { fill_inject(into); });
    std::erase_if(result_.parameters, [&](const Parameter& each) {
      return (each.is_unset || taken_.contains(each.key)) && !declares(plugin_, each.key);
    });
    return std::move(result_);
  }

 private:
  template <class Fill>
  void nest(std::string_view name, Fill fill) {
    const auto spec = std::ranges::find(plugin_.sections, name, &SectionSpec::name);
    if (spec == plugin_.sections.end() || written_.find_section(name) != nullptr) return;
    Section section{.name = std::string(name), .at = written_.at};
    fill(section, *spec);
    if (!section.parameters.empty()) result_.sections.push_back(std::move(section));
  }

  /// Null if it is not written, or is the plugin's own.
  [[nodiscard]] const Parameter* flat(std::string_view key) const {
    return declares(plugin_, key) ? nullptr : written_.find(key);
  }

  void put(Section& into, std::string_view key, const Parameter& from, std::optional<std::string_view> value = {}) {
    Parameter nested = from;
    nested.key = key;
    if (value) nested.value = *value;
    taken_.insert(from.key);
    into.set(std::move(nested));
  }

  void move(Section& into, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (const Parameter* parameter = flat(key)) put(into, key, *parameter);
    }
  }

  /// Null unless it is true.
  const Parameter* switched_on(std::string_view key) {
    const Parameter* parameter = flat(key);
    if (parameter == nullptr) return nullptr;
    taken_.insert(parameter->key);
    return located_at(parameter->value_at, [&] { return OptionType<bool>::parse(*parameter); }) ? parameter : nullptr;
  }

  /// The parser or formatter gets every option that it knows.
  void fill_plugin(Section& into, PluginKind kind, const SectionSpec& spec) {
    const Parameter* format = flat("format");
    if (format != nullptr && kind == PluginKind::Parser && format->value.starts_with('/')) {
      put(into, "@type", *format, "regexp");
      put(into, "expression", *format);
    } else if (format != nullptr) {
      put(into, "@type", *format);
    }
    const std::string name(format != nullptr ? std::string_view(into.find("@type")->value) : spec.default_type);
    const auto type = std::ranges::find_if(
        plugin_types(), [&](const PluginType& each) { return each.kind == kind && each.name == name; });
    if (type == plugin_types().end()) return;
    const Description description = type->describe();
    for (const Parameter& parameter : written_.parameters) {
      if (declares(description, parameter.key)) move(into, {parameter.key});
    }
  }

  void fill_buffer(Section& into) {
    for (const auto& [old_name, name] : kBufferOptions) {
      const Parameter* parameter = flat(old_name);
      if (parameter == nullptr) continue;
      const bool is_renamed = name == "overflow_action" && parameter->value == "exception";
      put(into, name, *parameter, is_renamed ? std::optional<std::string_view>("throw_exception") : std::nullopt);
    }
    if (const Parameter* interval = flat("flush_interval")) put(into, "flush_mode", *interval, "interval");
    if (const Parameter* zone = flat("timezone")) put(into, "timekey_zone", *zone);
    const Parameter* slice = written_.find("time_slice_format");
    if (slice == nullptr) return;
    into.argument = "time";
    put(into, "timekey", *slice, finest_unit_in(slice->value));
    if (const Parameter* utc = switched_on("utc")) put(into, "timekey_use_utc", *utc);
  }

  void fill_inject(Section& into) {
    if (const Parameter* wanted = switched_on("include_tag_key")) put(into, "tag_key", *wanted, "tag");
    if (const Parameter* wanted = switched_on("include_time_key")) {
      put(into, "time_key", *wanted, "time");
      put(into, "time_type", *wanted, "string");
    }
    move(into, {"tag_key", "time_key"});
    if (into.find("time_key") == nullptr) return;
    if (const Parameter* epoch = switched_on("time_as_epoch")) return put(into, "time_type", *epoch, "unixtime");
    move(into, {"time_format", "utc", "localtime", "timezone"});
  }

  const Section& written_;
  const Description& plugin_;
  Section result_;
  std::set<std::string> taken_;
};

}  // namespace

bool is_flat_buffer_option(std::string_view key) {
  return std::ranges::find(kBufferOptions, key, &Renaming::first) != kBufferOptions.end();
}

Section nest_flat_options(const Section& written, const Description& plugin) {
  return plugin.from_fluentd ? FlatOptionConverter(written, plugin).run() : written;
}

}  // namespace lagline
