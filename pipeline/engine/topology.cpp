#include "pipeline/engine/topology.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr std::string_view kTopLevel = "@ROOT";
constexpr std::string_view kErrorLabel = "@ERROR";
constexpr std::string_view kDefaultStreamType = "embedded";

/// Runs `action`, and notes its Error instead of passing it on.
template <class Action>
void noting_errors(Loading& loading, const Location& at, Action action) {
  try {
    located_at(at, action);
  } catch (const Error& error) {
    loading.errors.push_back(error);
  }
}

/// Checks that `parent` holds only sections, and only of the given names.
void check_contents(const Section& parent, std::vector<std::string_view> names, Loading& loading) {
  for (const Parameter& stray : parent.parameters) {
    loading.errors.emplace_back(stray.key_at,
                                fmt::format("{} stands outside any plugin's section", printable(stray.key)));
  }
  for (const Section& section : parent.sections) {
    if (std::ranges::find(names, section.name) != names.end()) continue;
    loading.errors.emplace_back(section.at,
                                fmt::format("<{}> is not known here{}", section.name, suggestion(section.name, names)));
  }
}

/// A tag whose records `writer` sends to `stream`, if it is known to have one.
std::optional<std::string> tag_into(const Stream* stream, const Topology::Input& writer, const Loading& loading) {
  for (const std::string& tag : writer.source->tags()) {
    const auto [first, last] = loading.streams_used.equal_range(writer.router->destination_of(tag));
    if (std::any_of(first, last, [&](const auto& use) { return use.second == stream; })) return tag;
  }
  return std::nullopt;
}

/// A filter may break the circle, so it is no error.
void warn_of_circle(const Topology::Input& input, const Loading& loading) {
  if (const std::optional<std::string> tag = tag_into(input.reads, input, loading)) {
    input.reporter->log(LogLevel::Warn, "its records with the tag {} go back into stream {}, where it reads them again",
                        printable(*tag), input.reads->name());
  }
}

[[noreturn]] void throw_all(std::vector<Error> errors) {
  std::ranges::stable_sort(errors, {}, [](const Error& error) {
    const Location at = error.where().value_or(Location{});
    return std::pair(at.file, at.line);
  });
  std::string lines;
  for (const Error& error : errors) lines.append(lines.empty() ? "" : "\n").append(error.what());
  throw Error(lines);
}

}  // namespace

Topology::Topology(const Section& config, Host host) : host_(std::move(host)), config_path_(config.at.file) {
  Loading loading{host_, metrics_};
  check_contents(config, {"source", "filter", "match", "label", "stream", "system"}, loading);
  read_system(config, loading);

  const auto for_each = [&](std::initializer_list<std::string_view> names, const auto& add) {
    for (const Section& section : config.sections) {
      if (std::ranges::find(names, section.name) != names.end())
        noting_errors(loading, section.at, [&] { add(section); });
    }
  };
  Router& top_level = routers_[std::string(kTopLevel)];
  for_each({"stream"}, [&](const Section& section) { add_stream(section, loading); });
  for_each({"filter", "match"}, [&](const Section& section) { add_rule(section, top_level, loading); });
  for_each({"label"}, [&](const Section& section) { add_label(section, loading); });
  for_each({"source"}, [&](const Section& section) { add_input(section, loading); });
  if (!loading.errors.empty()) throw_all(std::move(loading.errors));

  if (const auto error_label = routers_.find(kErrorLabel); error_label != routers_.end()) {
    for (auto& [name, router] : routers_) {
      if (name != kErrorLabel) router.send_rejected_to(error_label->second);
    }
  }
  for (const Input& input : inputs_) warn_of_circle(input, loading);
  order_inputs(loading);
  metrics_.add([this](MetricWriter& out) {
    for (const Reporter& reporter : reporters_) reporter.collect(out);
  });
}

void Topology::read_system(const Section& config, Loading& loading) {
  const Section absent{.name = "system", .at = config.at};
  const Section* first = config.find_section("system");
  for (const Section& section : config.sections) {
    if (section.name == "system" && &section != first) {
      loading.errors.emplace_back(section.at, "<system> may stand only once, and is at " + first->at.to_string());
    }
  }
  Reporter reporter("system", "system", "system", host_.clock);
  configure(system_, Setup(first != nullptr ? *first : absent, loading, reporter));
  if (first != nullptr && system_.root_dir == "") {
    loading.errors.emplace_back(first->find("root_dir")->value_at, "root_dir: it cannot be empty");
  }
}

void Topology::add_stream(const Section& section, Loading& loading) {
  const Setup setup = setup_for(section, PluginKind::Stream, loading, kDefaultStreamType);
  setup.claim("the stream name " + section.argument, "give each stream its own");
  std::unique_ptr<Stream> stream = create<Stream>(setup, kDefaultStreamType);
  loading.streams[section.argument] = stream.get();
  if (stream) streams_.push_back(std::move(stream));
}

void Topology::add_label(const Section& section, Loading& loading) {
  if (section.argument.empty()) fail("<label> needs a name, as in <label @ERROR>");
  const auto [label, is_new] = routers_.try_emplace(section.argument);
  if (!is_new) fail("the label {} exists already", section.argument);
  check_contents(section, {"filter", "match"}, loading);
  for (const Section& rule : section.sections) {
    if (rule.name != "filter" && rule.name != "match") continue;
    noting_errors(loading, rule.at, [&, &router = label->second] { add_rule(rule, router, loading); });
  }
  if (section.find_section("match") == nullptr) fail("<label {}> needs a <match>", section.argument);
}

void Topology::add_rule(const Section& section, Router& router, Loading& loading) {
  if (section.name == "filter") {
    const Setup setup = setup_for(section, PluginKind::Filter, loading);
    router.add(TagPattern(section.argument), create<Filter>(setup), setup.reporter());
  } else {
    const Setup setup = setup_for(section, PluginKind::Output, loading);
    router.add(TagPattern(section.argument), create<Output>(setup), setup.reporter());
  }
}

void Topology::add_input(const Section& section, Loading& loading) {
  const Setup setup = setup_for(section, PluginKind::Input, loading);
  std::unique_ptr<Source> source = create<Source>(setup);

  const Parameter* label = section.find("@label");
  const auto router =
      routers_.find(label != nullptr && label->kind == Parameter::Kind::Text ? label->value : kTopLevel);
  if (router == routers_.end()) {
    std::vector<std::string_view> names;
    for (const auto& each : routers_) names.emplace_back(each.first);
    fail_at(label->value_at, "there is no <label {}>{}", label->value, suggestion(label->value, names));
  }
  const auto used = loading.streams_used.find(&setup.reporter());
  const Stream* reads = used != loading.streams_used.end() ? used->second : nullptr;
  inputs_.push_back({std::move(source), &setup.reporter(), &router->second, reads});
}

Setup Topology::setup_for(const Section& section, PluginKind kind, Loading& loading, std::string_view default_type) {
  const Parameter* written_type = find_system_parameter(section, "@type");
  const Parameter* written_id = find_system_parameter(section, "@id");
  const std::string type(written_type != nullptr ? written_type->value : default_type);

  const std::string stem = kind == PluginKind::Stream ? "stream:" + section.argument : type;
  std::string id = written_id != nullptr ? written_id->value : stem;
  const auto taken = [&] { return std::ranges::find(reporters_, id, &Reporter::id) != reporters_.end(); };
  for (int number = 2; written_id == nullptr && taken(); ++number) id = fmt::format("{}#{}", stem, number);

  Setup setup(section, loading, reporters_.emplace_back(id, std::string(name_of(kind)), type, host_.clock));
  if (written_id != nullptr) setup.claim("the @id " + id, "give each plugin its own");
  if (const Parameter* level = find_system_parameter(section, "@log_level")) {
    const auto* const known = std::ranges::find(kLogLevelNames, level->value);
    if (known == kLogLevelNames.end()) {
      fail_at(level->value_at, "there is no log level {}{}", level->value, suggestion(level->value, kLogLevelNames));
    }
    setup.reporter().set_log_level(static_cast<LogLevel>(known - kLogLevelNames.begin()));
  }
  return setup;
}

void Topology::order_inputs(const Loading& loading) {
  const auto feeds = [&](const Input& writer, const Input& reader) {
    if (&writer == &reader || reader.reads == nullptr) return false;
    return writer.reads == nullptr || tag_into(reader.reads, writer, loading).has_value();
  };
  for (auto next = inputs_.begin(); next != inputs_.end(); ++next) {
    const auto ready = std::find_if(next, inputs_.end(), [&](const Input& reader) {
      return std::none_of(next, inputs_.end(), [&](const Input& writer) { return feeds(writer, reader); });
    });
    if (ready != inputs_.end()) std::rotate(next, ready, ready + 1);
  }
}

}  // namespace lagline
