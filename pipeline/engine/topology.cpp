#include "pipeline/engine/topology.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/status/snapshot.h"

namespace lagline {
namespace {

constexpr std::string_view kTopLevel = "@ROOT";
constexpr std::string_view kErrorLabel = "@ERROR";
constexpr std::string_view kDefaultStreamType = "embedded";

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

class Topology::Builder final : Wiring {
 public:
  explicit Builder(Topology& built) : built_(built), loading_{built.host_, built.metrics_, built.roster_, *this} {}

  void build(const Section& config) {
    check_contents(config, {"source", "filter", "match", "label", "stream", "system"});
    read_system(config);
    list_ = &built_.routers_[std::string(kTopLevel)];
    for_each(config, {"stream"}, &Builder::add_stream);
    for_each(config, {"label"}, &Builder::name_label);
    for_each(config, {"filter", "match"}, &Builder::add_rule);
    for_each(config, {"label"}, &Builder::fill_label);
    for_each(config, {"source"}, &Builder::add_input);
    if (loading_.errors.empty()) {
      for (const auto& check : loading_.last_checks) noting_errors(config.at, check);
    }
    if (!loading_.errors.empty()) throw_all(std::move(loading_.errors));

    connect_error_label();
    for (const Input& input : built_.inputs_) connect_to_streams(input);
    order_inputs();
  }

 private:
  /// Runs `action`, and notes its Error instead of passing it on.
  void noting_errors(const Location& at, const std::function<void()>& action) {
    try {
      located_at(at, action);
    } catch (const Error& error) {
      loading_.errors.push_back(error);
    }
  }

  void for_each(const Section& parent, std::initializer_list<std::string_view> names,
                void (Builder::*add)(const Section&)) {
    for (const Section& section : parent.sections) {
      if (std::ranges::find(names, section.name) == names.end()) continue;
      noting_errors(section.at, [&] { (this->*add)(section); });
    }
  }

  /// Checks that `parent` holds only sections, and only of the given names.
  void check_contents(const Section& parent, std::vector<std::string_view> names) {
    for (const Parameter& stray : parent.parameters) {
      loading_.errors.emplace_back(stray.key_at,
                                   fmt::format("{} stands outside any plugin's section", printable(stray.key)));
    }
    for (const Section& section : parent.sections) {
      if (std::ranges::find(names, section.name) != names.end()) continue;
      loading_.errors.emplace_back(
          section.at, fmt::format("<{}> is not known here{}", section.name, suggestion(section.name, names)));
    }
  }

  void read_system(const Section& config) {
    const Section absent{.name = "system", .at = config.at};
    const Section* first = config.find_section("system");
    for (const Section& section : config.sections) {
      if (section.name == "system" && &section != first) {
        loading_.errors.emplace_back(section.at, "<system> may stand only once, and is at " + first->at.to_string());
      }
    }
    Reporter reporter("system", "system", "system", built_.host_.clock);
    configure(built_.system_, Setup(first != nullptr ? *first : absent, loading_, reporter));
    if (first != nullptr && built_.system_.root_dir == "") {
      loading_.errors.emplace_back(first->find("root_dir")->value_at, "root_dir: it cannot be empty");
    }
  }

  void add_stream(const Section& section) {
    const Setup setup = setup_for(section, PluginKind::Stream, kDefaultStreamType);
    setup.claim("the stream name " + section.argument, "give each stream its own");
    std::unique_ptr<Stream> stream = create<Stream>(setup, kDefaultStreamType);
    loading_.streams[section.argument] = stream.get();
    if (stream) built_.streams_.push_back(std::move(stream));
  }

  void name_label(const Section& section) {
    if (section.argument.empty()) fail("<label> needs a name, as in <label @ERROR>");
    if (!built_.routers_.try_emplace(section.argument).second) fail("the label {} exists already", section.argument);
  }

  void fill_label(const Section& section) {
    check_contents(section, {"filter", "match"});
    Router* outer = std::exchange(list_, &built_.routers_[section.argument]);
    for_each(section, {"filter", "match"}, &Builder::add_rule);
    list_ = outer;
    if (section.find_section("match") == nullptr) fail("<label {}> needs a <match>", section.argument);
  }

  void add_rule(const Section& section) {
    if (section.name == "filter") {
      const Setup setup = setup_for(section, PluginKind::Filter);
      std::unique_ptr<Filter> filter = create<Filter>(setup);
      list_->add(TagPattern(section.argument), std::move(filter), setup.reporter());
    } else {
      const Outlet& outlet = add_output(section);
      list_->add(TagPattern(section.argument), outlet);
    }
  }

  const Outlet& add_output(const Section& section) override {
    const Setup setup = setup_for(section, PluginKind::Output);
    std::unique_ptr<Output> output = create<Output>(setup);
    return built_.outlets_.emplace_back(std::move(output), setup.reporter());
  }

  void add_input(const Section& section) {
    const Setup setup = setup_for(section, PluginKind::Input);
    Source* source = built_.sources_.emplace_back(create<Source>(setup)).get();
    const Router& router = routes(section.find("@label"));
    if (source == nullptr) return;
    const Stream* reads = stream_of(&setup.reporter());
    Station& station = add_station(reads != nullptr ? Role::Reader : Role::Intake, *source, setup.reporter());
    if (reads != nullptr) station.reads = reads->name();
    built_.inputs_.push_back({source, &setup.reporter(), &router, reads, &station});
  }

  void add_sender(Source& sender, Reporter& reporter) override {
    built_.inputs_.push_back({&sender, &reporter, list_, nullptr, &add_station(Role::Sender, sender, reporter)});
  }

  Station& add_station(Role role, const Source& source, const Reporter& reporter) {
    return built_.roster_.stations.emplace_back(role, source, reporter, built_.host_.clock);
  }

  const Router& routes(const Parameter* label) override {
    if (label == nullptr || label->kind != Parameter::Kind::Text) return *list_;
    if (const auto found = built_.routers_.find(label->value); found != built_.routers_.end()) return found->second;
    std::vector<std::string_view> names;
    for (const auto& each : built_.routers_) names.emplace_back(each.first);
    fail_at(label->value_at, "there is no <label {}>{}", label->value, suggestion(label->value, names));
  }

  Setup setup_for(const Section& section, PluginKind kind, std::string_view default_type = {}) {
    const Parameter* written_type = find_system_parameter(section, "@type");
    const Parameter* written_id = find_system_parameter(section, "@id");
    const std::string type(written_type != nullptr ? written_type->value : default_type);

    std::deque<Reporter>& reporters = built_.roster_.plugins;
    const std::string stem = kind == PluginKind::Stream ? "stream:" + section.argument : type;
    std::string id = written_id != nullptr ? written_id->value : stem;
    const auto taken = [&] { return std::ranges::find(reporters, id, &Reporter::id) != reporters.end(); };
    for (int number = 2; written_id == nullptr && taken(); ++number) id = fmt::format("{}#{}", stem, number);

    Setup setup(section, loading_, reporters.emplace_back(id, std::string(name_of(kind)), type, built_.host_.clock));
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

  void connect_error_label() {
    const auto error_label = built_.routers_.find(kErrorLabel);
    if (error_label == built_.routers_.end()) return;
    for (auto& [name, router] : built_.routers_) {
      if (name != kErrorLabel) router.send_rejected_to(error_label->second);
    }
  }

  [[nodiscard]] const Stream* stream_of(const Reporter* plugin) const {
    const auto used = loading_.streams_used.find(plugin);
    return used != loading_.streams_used.end() ? used->second : nullptr;
  }

  /// As far as the config tells. A lane adds the streams that it sees its records go to.
  void connect_to_streams(const Input& input) const {
    if (const Stream* stream = stream_of(input.reporter); stream != nullptr && input.role() == Role::Sender) {
      input.station->connect_to(stream->name());
    }
    for (const std::string& tag : input.source->tags()) {
      const Stream* stream = stream_of(input.router->destination_of(tag));
      if (stream == nullptr) continue;
      input.station->connect_to(stream->name());
      if (stream != input.reads) continue;
      // A filter may break the circle, so it is no error.
      input.reporter->log(LogLevel::Warn,
                          "its records with the tag {} go back into stream {}, where it reads them again",
                          printable(tag), stream->name());
    }
  }

  void order_inputs() {
    const auto comes_before = [](const Input& writer, const Input& reader) {
      if (writer.role() != reader.role()) return writer.role() < reader.role();
      return &writer != &reader && reader.reads != nullptr && writer.station->feeds(reader.reads->name());
    };
    std::vector<Input>& inputs = built_.inputs_;
    std::ranges::stable_sort(inputs, {}, &Input::role);
    for (auto next = inputs.begin(); next != inputs.end(); ++next) {
      const auto ready = std::find_if(next, inputs.end(), [&](const Input& reader) {
        return std::none_of(next, inputs.end(), [&](const Input& writer) { return comes_before(writer, reader); });
      });
      if (ready != inputs.end()) std::rotate(next, ready, ready + 1);
    }
  }

  Topology& built_;
  Loading loading_;
  Router* list_ = nullptr;  // the one that is being filled
};

Topology::Topology(const Section& config, Host host) : host_(std::move(host)), config_path_(config.at.file) {
  Builder(*this).build(config);
  metrics_.add([this](MetricWriter& out) {
    for (const Reporter& reporter : roster_.plugins) reporter.collect(out);
    collect_status(roster_, host_.clock.now(), out);
  });
}

}  // namespace lagline
