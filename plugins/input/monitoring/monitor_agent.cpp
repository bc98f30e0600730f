#include <unistd.h>

#include "formats/config/tag_pattern.h"
#include "formats/json.h"
#include "formats/text.h"
#include "plugins/input/monitoring/plugin_status.h"
#include "plugins/shared/serving_source.h"

namespace lagline {
namespace {

class QueryString {
 public:
  explicit QueryString(std::string_view text) : fields_(form_fields(text)) {}

  /// Some names have two spellings.
  [[nodiscard]] std::optional<std::string> get(std::string_view name) const {
    for (const auto& [key, value] : fields_) {
      if (key == name || (key.starts_with('@') && key.substr(1) == name)) return value;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool flag(std::string_view name, bool otherwise) const {
    const std::optional<std::string> text = get(name);
    return text ? *text != "false" && *text != "no" : otherwise;
  }

 private:
  StringPairs fields_;
};

std::string ltsv_of(const Value& object) {
  std::string line;
  for (const Field& field : object.fields()) {
    if (field.value.is_object() || field.value.is_array()) continue;
    line += fmt::format("{}{}:{}", line.empty() ? "" : "\t", field.key, printable(to_text(field.value), SIZE_MAX));
  }
  return line + '\n';
}

struct MonitorAgent final : ServingSource {
  std::string bind;
  bool include_config = true;
  bool include_retry = true;
  std::optional<std::string> tag;
  Duration emit_interval{};

  static void describe(Schema<MonitorAgent>& s) {
    s.summary("Serves each plugin's counters at /api/plugins.json, as fluentd does, with secrets masked.");
    s.from_fluentd();
    s.option("bind", &MonitorAgent::bind).defaults_to("0.0.0.0").help("Address to listen on.");
    describe_port(s, "24220");
    s.option("include_config", &MonitorAgent::include_config)
        .defaults_to("true")
        .help("Show each plugin's options. If false, a request cannot ask for them either.");
    s.option("include_retry", &MonitorAgent::include_retry).defaults_to("true").help("Show the state of retries.");
    s.option("tag", &MonitorAgent::tag).help("Also emit a record for each plugin, with this tag.");
    s.option("emit_interval", &MonitorAgent::emit_interval).defaults_to("60s").at_least("10ms").help("How often.");
  }

  void configure(const Setup& setup) {
    components_ = &setup.components();
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
    configure_port(setup);
    config_path_ = setup.where("port").file;
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    emitted_at_ = clock_->now();
    const auto handler = [this](const HttpRequest& request) { return answer(request); };
    const std::string endpoint = listen(bind, handler);
    reporter_->log(LogLevel::Info, "the plugins' counters are at http://{}/api/plugins.json", endpoint);
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    return tag ? std::vector{*tag} : std::vector<std::string>();
  }

  Duration poll() override {
    const Duration sleep = ServingSource::poll();
    if (!tag) return sleep;
    const Instant now = clock_->now();
    if (const Duration since = std::chrono::abs(now - emitted_at_); since < emit_interval) return emit_interval - since;
    emitted_at_ = now;
    Batch batch(*tag);
    for (const Reporter* plugin : plugins(QueryString("")))
      write_plugin_status(*plugin, *components_, {}, batch.add(now));
    emitter_->emit(std::move(batch));
    return emit_interval;
  }

 private:
  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const {
    if (request.method != "GET" && request.method != "HEAD") return {405, "Use GET\n"};
    const bool as_json = request.path.ends_with(".json");
    const std::string_view what = std::string_view(request.path).substr(0, request.path.size() - (as_json ? 5 : 0));
    Batch objects("");
    if (what == "/api/plugins") {
      const QueryString query(request.query);
      const StatusDetail detail{include_config && query.flag("with_config", true),
                                query.flag("with_retry", include_retry)};
      for (const Reporter* plugin : plugins(query)) write_plugin_status(*plugin, *components_, detail, objects.add({}));
    } else if (what == "/api/config") {
      Record& process = objects.add({});
      process.set("pid", Value::integer(::getpid()));
      process.set("ppid", Value::integer(::getppid()));
      process.set("version", Value::text(LAGLINE_VERSION));
      process.set_text("config_path", config_path_);
    } else {
      return {404, "There are /api/plugins, /api/config, and each with .json\n"};
    }

    std::string lines;
    for (const Record& each : objects.records) {
      lines += as_json ? (lines.empty() ? "" : ",") + to_json(each.object()) : ltsv_of(each.object());
    }
    if (!as_json) return {200, lines};
    return {200, what == "/api/plugins" ? fmt::format(R"({{"plugins":[{}]}})", lines) : lines, "application/json"};
  }

  /// In fluentd's order. A tag selects the first output whose pattern takes it.
  [[nodiscard]] std::vector<const Reporter*> plugins(const QueryString& query) const {
    const auto id = query.get("id");
    const auto type = query.get("type");
    const auto routed = query.get("tag");
    std::vector<const Reporter*> chosen;
    for (const std::string_view category : {"input", "output", "filter"}) {
      for (const Reporter& plugin : components_->plugins) {
        if (plugin.category() != category || (id && plugin.id() != *id) || (type && plugin.type() != *type)) continue;
        if (!routed) {
          chosen.push_back(&plugin);
        } else if (category == "output" && TagPattern(components_->sections.at(&plugin).argument).matches(*routed)) {
          return {&plugin};
        }
      }
    }
    return chosen;
  }

  const ComponentRegistry* components_ = nullptr;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::string config_path_;
  Instant emitted_at_;
};

const Register<MonitorAgent> registered{"monitor_agent"};

}  // namespace
}  // namespace lagline
