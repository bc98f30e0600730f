#include "pipeline/engine/topology.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/buffer/buffer_assignment.h"
#include "pipeline/buffer/buffer_queue.h"
#include "pipeline/buffer/fluentd_chunks.h"
#include "pipeline/engine/exactly_once.h"
#include "pipeline/engine/own_log.h"
#include "pipeline/engine/route_map.h"
#include "pipeline/plugin/holding_filter.h"
#include "pipeline/status/snapshot.h"
#include "pipeline/stream/consumer.h"

namespace lagline {
namespace {

constexpr std::string_view kTopLevel = "@ROOT";
constexpr std::string_view kErrorLabel = "@ERROR";
constexpr std::string_view kOwnLogLabel = "@FLUENT_LOG";
constexpr std::string_view kDefaultStreamType = "embedded";

/// Whether a <match> asks for the daemon's own log by name, as <match **> does not.
bool asks_for_own_log(const Section& rule) {
  return rule.name == "match" && std::ranges::any_of(split(rule.argument, ' '), [](std::string_view pattern) {
           return pattern.starts_with("fluent.");
         });
}

LogLevel log_level_named(std::string_view name) {
  const auto* const known = std::ranges::find(kLogLevelNames, ascii_lower(name));
  if (known == kLogLevelNames.end()) fail("there is no log level {}{}", name, suggestion(name, kLogLevelNames));
  return static_cast<LogLevel>(known - kLogLevelNames.begin());
}

}  // namespace

class Topology::Builder final : TopologyBuilder {
 public:
  explicit Builder(Topology& built) : built_(built), loading_{built.host_, built.metrics_, built.components_, *this} {}

  void build(const Config& config) {
    const Section& root = config.root;
    check_contents(root, {"source", "filter", "match", "label", "stream", "system", "worker"});
    read_system(root);
    for_each(root, {"stream"}, &Builder::add_stream);
    add_plugins(root);
    for (auto& [name, list] : built_.routers_) {
      list.name = name.first + name.second;
      // With workers, the top level's list has the rules of them all. Each worker's list has those that it really
      // meets.
      if (&list != list_ || root.find_section("worker") == nullptr) route_map_.warn_of_hidden_rules(list);
    }
    if (loading_.failures == 0) {
      for (const auto& check : loading_.last_checks) noting_errors(root.at, check);
      add_own_log(root);
      connect_error_labels();
      follow_routes();
      connect_transactions();
      warn_of_dead_ends();
    }
    throw_errors_beside(config.faults);
    order_inputs();
  }

 private:
  /// What is wrong with a value that could not be evaluated has been reported already.
  void throw_errors_beside(const std::vector<Error>& faults) {
    std::erase_if(loading_.errors, [&](const Error& error) {
      return error.where() && std::ranges::any_of(faults, [&](const Error& fault) {
               return fault.where()->line == error.where()->line && fault.where()->file == error.where()->file;
             });
    });
    loading_.errors.insert(loading_.errors.end(), faults.begin(), faults.end());
    if (!loading_.errors.empty()) throw_all(std::move(loading_.errors));
  }

  /// A <worker>'s sources see the top level's rules and then its own. The top level's see those of every worker, as in
  /// fluentd they would run in each.
  void add_plugins(const Section& root) {
    Router& top_level = *(list_ = &list_named(kTopLevel));
    for_each(root, {"label"}, &Builder::name_label);
    for_each_worker(root, [&](const Section& worker) { for_each(worker, {"label"}, &Builder::name_label); });
    add_rules(root);
    Router shared;
    shared.add_rules_of(top_level);
    for_each_worker(root, [&](const Section& worker) {
      check_contents(worker, {"source", "filter", "match", "label"});
      noting_errors(worker.at, [&] { check_worker_numbers(worker.argument); });
      if (list_->rules().empty()) list_->add_rules_of(shared);
      const size_t first_own = list_->rules().size();
      add_rules(worker);
      top_level.add_rules_of(*list_, first_own);
    });
    if (built_.system_.without_source) return;
    for_each(root, {"source"}, &Builder::add_input);
    for_each_worker(root, [&](const Section& worker) { for_each(worker, {"source"}, &Builder::add_input); });
  }

  void for_each_worker(const Section& root, const std::function<void(const Section&)>& add) {
    for (const Section& section : root.sections) {
      if (section.name != "worker") continue;
      worker_ = "<worker " + section.argument + ">";
      Router* outer = std::exchange(list_, &list_named(kTopLevel));
      add(section);
      list_ = outer;
      worker_.clear();
    }
  }

  void check_worker_numbers(std::string_view range) const {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::optional<int64_t> first = ends.empty() ? std::nullopt : parse_integer(trim(ends.front()));
    const std::optional<int64_t> last = ends.empty() ? std::nullopt : parse_integer(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) fail("write <worker 0> or <worker 0-3>");
    if (*last < built_.system_.workers) return;
    fail("there is no worker {}, since they count from 0 and <system> has workers {}", *last, built_.system_.workers);
  }

  void add_rules(const Section& parent) {
    for_each(parent, {"filter", "match"}, &Builder::add_rule);
    for_each(parent, {"label"}, &Builder::fill_label);
  }

  Router& list_named(std::string_view label) { return built_.routers_[{worker_, std::string(label)}]; }

  /// The worker's own, else the top level's, else any worker's; or null.
  Router* find_list(const std::string& worker, std::string_view label) const {
    Router* found = nullptr;
    for (auto& [name, router] : built_.routers_) {
      if (name.second == label && (found == nullptr || name.first == worker)) found = &router;
    }
    return found;
  }

  /// Runs `action`, and notes its Error instead of passing it on.
  void noting_errors(const Location& at, const std::function<void()>& action) {
    try {
      located_at(at, action);
    } catch (const Error& error) {
      loading_.errors.push_back(error);
      ++loading_.failures;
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
    built_.components_.path_settings = built_.system_.path;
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
    if (!built_.routers_.try_emplace({worker_, section.argument}).second)
      fail("the label {} exists already", section.argument);
  }

  void fill_label(const Section& section) {
    check_contents(section, {"filter", "match"});
    Router* outer = std::exchange(list_, &list_named(section.argument));
    label_ = section.argument;
    for_each(section, {"filter", "match"}, &Builder::add_rule);
    label_.clear();
    list_ = outer;
    if (section.find_section("match") == nullptr) fail("<label {}> needs a <match>", section.argument);
  }

  void add_rule(const Section& section) {
    if (section.name == "filter") {
      const Setup setup = setup_for(section, PluginKind::Filter);
      std::unique_ptr<Filter> filter = create<Filter>(setup);
      list_->add(TagPattern(section.argument), std::move(filter), setup.reporter());
    } else {
      const OutputHandle& handle = add_output(section);
      if (const auto joiner = built_.joiners_.find(&handle.reporter()); joiner != built_.joiners_.end()) {
        list_->add(TagPattern(section.argument), joiner->second.filter, *joiner->second.reporter);
      }
      list_->add(TagPattern(section.argument), handle);
    }
  }

  void add_joiner(std::shared_ptr<const HoldingFilter> joiner, const Reporter& owner) override {
    ComponentRegistry& components = built_.components_;
    const Section& section = components.sections.at(&owner);
    if (section.name != "source" && section.name != "match") {
      fail("it joins records, which it cannot do in a <{}>", section.name);
    }
    if (built_.joiners_.contains(&owner)) fail("it joins records, and so can stand only once in a <{}>", section.name);
    Reporter& reporter = components.plugins.emplace_back(owner.id() + ":join", "filter", "join", built_.host_.clock);
    components.sections[&reporter] = section;
    built_.joiners_[&owner] = {std::move(joiner), &reporter};
  }

  const OutputHandle& add_output(const Section& section) override {
    const Setup setup = setup_for(section, PluginKind::Output);
    const Reporter* outer = std::exchange(output_, &setup.reporter());
    if (outer != nullptr) route_map_.add_store(*outer, *output_);
    std::unique_ptr<Output> output = create<Output>(setup);
    if (!output) check_outputs_within(section);
    output_ = outer;
    DeliveryStats& deliveries = built_.components_.deliveries_of(setup.reporter(), built_.host_.clock);
    if (output && output->is_destination() && section.name != "secondary") {
      const Stream* stream = stream_of(&setup.reporter());
      built_.components_.routes.push_back({&setup.reporter(), &deliveries, stream != nullptr ? stream->name() : ""});
    }
    return built_.output_handles_.emplace_back(std::move(output), setup.reporter(), deliveries);
  }

  /// An output with errors may not have got as far as these, and one run is to report every problem.
  void check_outputs_within(const Section& parent) {
    for (const Section& section : parent.sections) {
      const auto is_it = [&](const auto& built) { return built.second.at.to_string() == section.at.to_string(); };
      if (section.name != "store" && section.name != "secondary") continue;
      if (std::ranges::none_of(built_.components_.sections, is_it)) add_output(section);
    }
  }

  void add_input(const Section& section) {
    const Setup setup = setup_for(section, PluginKind::Input);
    Source* source = built_.sources_.emplace_back(create<Source>(setup)).get();
    const Router& router = routes(section.find("@label"));
    if (source == nullptr) return;
    const Stream* reads = stream_of(&setup.reporter());
    TaskStats& stats = add_stats(reads != nullptr ? Role::Consumer : Role::Input, *source, setup.reporter());
    if (reads != nullptr) stats.reads = reads->name();
    Input& input = built_.inputs_.emplace_back(Input{source, &setup.reporter(), &router, reads, &stats});
    if (const auto joiner = built_.joiners_.find(input.reporter); joiner != built_.joiners_.end()) {
      input.joiner = {&router, 0, joiner->second.filter.get(), joiner->second.reporter};
      input.is_ordered = true;
    }
  }

  void add_own_log(const Section& root) {
    const Router* router = find_list("", kOwnLogLabel);
    if (router == nullptr && std::ranges::any_of(root.sections, asks_for_own_log)) router = list_;
    if (router == nullptr) return;
    Reporter& reporter =
        built_.components_.plugins.emplace_back(std::string(kOwnLogLabel), "input", "log", built_.host_.clock);
    Source& source = *built_.sources_.emplace_back(std::make_unique<OwnLog>(*router, reporter, built_.host_.clock));
    built_.inputs_.push_back({&source, &reporter, router, nullptr, &add_stats(Role::Input, source, reporter)});
  }

  void add_service(Service& service, Reporter& reporter) override {
    built_.services_.push_back({&service, &add_stats(Role::Service, service, reporter)});
  }

  TaskStats& add_stats(Role role, const Task& task, const Reporter& reporter) {
    return built_.components_.task_stats.emplace_back(role, task, reporter, built_.host_.clock);
  }

  const Router& routes(const Parameter* label) override {
    const Router& list = list_for(label);
    if (output_ != nullptr) route_map_.add_rerouting(*output_, list);
    return list;
  }

  const Router& list_for(const Parameter* label) const {
    if (label == nullptr || label->kind != Parameter::Kind::Text) return *list_;
    if (const Router* found = find_list(worker_, label->value)) return *found;
    std::vector<std::string_view> names;
    for (const auto& each : built_.routers_) names.emplace_back(each.first.second);
    fail_at(label->value_at, "there is no <label {}>{}", label->value, suggestion(label->value, names));
  }

  [[nodiscard]] std::string scope() const override { return worker_ + label_; }

  Setup setup_for(const Section& section, PluginKind kind, std::string_view default_type = {}) {
    const Parameter* written_type = find_system_parameter(section, "@type");
    const Parameter* written_id = find_system_parameter(section, "@id");
    const std::string type(written_type != nullptr ? written_type->value : default_type);

    std::deque<Reporter>& reporters = built_.components_.plugins;
    const std::string stem = kind == PluginKind::Stream ? "stream:" + section.argument : type;
    std::string id = written_id != nullptr ? written_id->value : stem;
    for (int number = 2; !ids_.insert(id).second && written_id == nullptr; ++number) {
      id = fmt::format("{}#{}", stem, number);
    }

    Setup setup(section, loading_, reporters.emplace_back(id, std::string(name_of(kind)), type, built_.host_.clock));
    built_.components_.sections[&setup.reporter()] = section;
    if (written_id != nullptr) {
      noting_errors(section.at, [&] { setup.claim("the @id " + id, "give each plugin its own"); });
    }
    if (const Parameter* level = find_system_parameter(section, "@log_level")) {
      noting_errors(level->value_at, [&] { setup.reporter().set_log_level(log_level_named(level->value)); });
    }
    return setup;
  }

  void connect_error_labels() {
    for (auto& [name, router] : built_.routers_) {
      const Router* error_label = name.second != kErrorLabel ? find_list(name.first, kErrorLabel) : nullptr;
      if (error_label != nullptr) router.send_rejected_to(*error_label);
    }
  }

  [[nodiscard]] const Stream* stream_of(const Reporter* plugin) const {
    const auto used = loading_.streams_used.find(plugin);
    return used != loading_.streams_used.end() ? used->second : nullptr;
  }

  /// Connects each task to its streams, as far as the config tells. A source adds those that it sees its records go to.
  void follow_routes() {
    for (const Background& each : built_.services_) {
      if (const Stream* stream = stream_of(&each.stats->reporter)) each.stats->connect_to(stream->name());
    }
    for (Input& input : built_.inputs_) {
      // Any source's records may be rejected.
      for (const auto& [name, list] : built_.routers_) {
        if (name.second == kErrorLabel) note_reach_of(input, route_map_.follow(list, "*"));
      }
      follow_routes_of(input);
    }
  }

  void note_reach_of(Input& input, const RouteMap::Reachable& reach) {
    input.is_ordered |= reach.has_holding_filter;
    for (Route& route : built_.components_.routes) {
      if (reach.outputs.contains(route.output) && std::ranges::count(route.sources, input.stats) == 0) {
        route.sources.push_back(input.stats);
      }
    }
  }

  void follow_routes_of(Input& input) {
    for (const std::string& tag : input.source->tags()) {
      const RouteMap::Reachable reach = route_map_.follow(*input.router, tag);
      note_reach_of(input, reach);
      for (const Stream* stream : reach.streams) {
        input.stats->connect_to(stream->name());
        if (stream != input.reads) continue;
        // A filter may break the circle, so it is no error.
        input.reporter->log(LogLevel::Warn,
                            "its records with the tag {} go back into stream {}, where it reads them again",
                            printable(tag), stream->name());
      }
    }
  }

  void connect_transactions() {
    if (built_.system_.without_source) return;
    for (const OutputHandle& handle : built_.output_handles_) {
      noting_errors(built_.components_.sections.at(&handle.reporter()).at,
                    [&] { connect_exactly_once(handle, built_.inputs_, built_.components_); });
    }
  }

  void warn_of_dead_ends() {
    const std::vector<Input>& inputs = built_.inputs_;
    if (inputs.empty()) return;
    for (const auto& [name, list] : built_.routers_) {
      // The top level and its workers share their rules, and one of them may have no source.
      if (name.second != kTopLevel || route_map_.has_entered(list))
        route_map_.warn_of_unreached_rules(list, name.second);
    }
    const auto serves_streams = [](const Input& input) { return input.reporter->type() == "kinesis_api"; };
    for (const Input& input : inputs) {
      const bool is_embedded = input.reads != nullptr && input.reads->resuming() == Stream::Resuming::Exactly;
      if (!is_embedded || route_map_.is_written(*input.reads) || std::ranges::any_of(inputs, serves_streams)) continue;
      input.reporter->log(LogLevel::Warn, "it reads stream {}, but nothing in this config writes to that",
                          input.reads->name());
    }
  }

  void order_inputs() {
    const auto comes_before = [](const Input& writer, const Input& reader) {
      if (writer.role() != reader.role()) return writer.role() < reader.role();
      return &writer != &reader && reader.reads != nullptr && writer.stats->feeds(reader.reads->name());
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
  LoadContext loading_;
  RouteMap route_map_{built_.components_, loading_.streams_used};
  const Reporter* output_ = nullptr;  // that is being made
  // The list that is being filled, and where it stands.
  Router* list_ = nullptr;
  std::set<std::string> ids_;
  std::string worker_;
  std::string label_;
};

Topology::Topology(const Config& config, Host host) : host_(std::move(host)), config_path_(config.root.at.file) {
  components_.standard_output = &standard_output_;
  components_.queues.push_back(&standard_output_);
  components_.path_monitor = &path_monitor_;
  Builder(*this).build(config);
  metrics_.add([this](MetricWriter& out) {
    for (const Reporter& reporter : components_.plugins) reporter.collect(out);
    collect_status(components_, host_.clock.now(), out);
  });
}

const Router& Topology::list_named(std::string_view name) const {
  for (const auto& each : routers_) {
    if (each.second.name == name) return each.second;
  }
  return routers_.at({"", std::string(kTopLevel)});
}

std::vector<const Router*> Topology::lists() const {
  std::vector<const Router*> all;
  for (const auto& each : routers_) all.push_back(&each.second);
  return all;
}

void Topology::look_for_fluentd_chunks() const {
  for (const BufferQueue* queue : components_.buffer_queues) {
    report_fluentd_chunks(queue->fluentd_path, queue->reporter());
    // Where fluentd keeps a file buffer that has an @id and no path.
    for (int64_t worker = 0; system_.root_dir && worker < system_.workers; ++worker) {
      report_fluentd_chunks(fmt::format("{}/worker{}/{}/buffer", root_dir(), worker, queue->owner()),
                            queue->reporter());
    }
  }
}

void Topology::assign_state(Store& store) {
  for (const auto& [buffer, problem] : assign_buffers(store, components_.buffer_queues)) {
    log(LogLevel::Warn, "{}", problem);
    components_.stranded_records.add(problem, buffer);
  }
  // Without its sources, the config says nothing of which consumers have left it.
  if (system_.without_source) return;
  for (const auto& stream : streams_) Consumer::assign_positions(store, *stream, components_.consumers);
}

}  // namespace lagline
