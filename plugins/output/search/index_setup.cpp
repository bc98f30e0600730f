#include "plugins/output/search/index_setup.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/uri.h"
#include "pipeline/os/text_file.h"

namespace lagline::search {
namespace {

constexpr std::string_view kUsualPolicy =
    R"({"policy":{"phases":{"hot":{"actions":{"rollover":{"max_size":"50gb","max_age":"30d"}}}}}})";

Record object_in(std::string_view text, std::string_view what, Arena& arena) {
  const Result<Value> json = JsonReader().read(text, arena);
  if (!json) fail("{} is not valid JSON: {}", what, json.reason());
  if (!json->is_object()) fail("{} is not a JSON object", what);
  return {arena, {}, *json};
}

/// A copy of the object at `key`, or an empty one.
Record object_at(const Record& parent, std::string_view key) {
  const Value value = member(parent.object(), key);
  return {parent.arena(), {}, value.is_object() ? value : Value::object({})};
}

/// Settings may be spelt nested or dotted, with or without "index", and a second spelling would be an error.
void set_lifecycle_setting(Record& settings, std::string_view name, const std::string& value) {
  for (const std::string_view start : {"['index']['lifecycle']['", "['index']['lifecycle.", "['index.lifecycle']['",
                                       "['lifecycle']['", "['lifecycle."}) {
    FieldPath(fmt::format("${}{}']", start, name)).remove(settings);
  }
  settings.set_text(settings.arena().copy(fmt::format("index.lifecycle.{}", name)), value);
}

std::string path_of(std::string_view api, std::string_view name) {
  return fmt::format("/{}/{}", api, uri_encode(name));
}

}  // namespace

/// The requests that one chunk makes to set an index up.
class IndexSetup::Session {
 public:
  Session(Cluster& cluster, Chunk& chunk, Reporter& reporter) : cluster(cluster), chunk_(chunk), reporter_(reporter) {}

  [[nodiscard]] bool exists(const std::string& path) const {
    const Reply reply = cluster.send(chunk_, "GET", path);
    if (!reply.is_success() && reply.status != 404) raise(reply, "look up", path);
    return reply.is_success();
  }

  void install(const std::string& path, std::string_view body, bool overwrite) const {
    if (overwrite || !exists(path)) create(path, body, overwrite ? "" : path);
  }

  /// Another thread or daemon may create the same at the same time. Then `proof`, unless it is empty, exists.
  void create(const std::string& path, std::string_view body, const std::string& proof) const {
    const Reply reply = cluster.send(chunk_, "PUT", path, body);
    if (reply.is_success()) return reporter_.log(LogLevel::Info, "created {} at {}", path, reply.from->shown());
    if (proof.empty() || !exists(proof)) raise(reply, "create", path);
  }

  Cluster& cluster;

 private:
  [[noreturn]] static void raise(const Reply& reply, std::string_view action, std::string_view path) {
    if (reply.status == 401 || reply.status == 429 || reply.status >= 500) reply.raise();
    throw Postponed(fmt::format("cannot {} {}: {}", action, printable(path), reply.quote()));
  }

  Chunk& chunk_;
  Reporter& reporter_;
};

void LifecycleOptions::describe(Schema<LifecycleOptions>& s) {
  using Self = LifecycleOptions;
  s.option("enable_ilm", &Self::enabled)
      .defaults_to("false")
      .help("Make the index an alias that a lifecycle policy rolls over. It needs template_file.");
  s.option("ilm_policy_id", &Self::policy_id).defaults_to("logstash-policy").help("The policy's name.");
  s.option("ilm_policy", &Self::policy).defaults_to("{}").help("The policy. By default it rolls over at 50gb or 30d.");
  s.option("ilm_policies", &Self::policies).defaults_to("{}").help("Several policies, by their names.");
  s.option("ilm_policy_overwrite", &Self::overwrite).defaults_to("false").help("Replace a policy that exists.");
  s.option("rollover_index", &Self::rollover_index).defaults_to("false").help("Create the alias, but no policy.");
  s.option("deflector_alias", &Self::deflector_alias).help("That alias, if it is not the index's name.");
  s.option("application_name", &Self::application_name).defaults_to("default").help("Part of the first index's name.");
  s.option("index_date_pattern", &Self::date_pattern).defaults_to("now/d").help("Its date, in Elasticsearch's terms.");
  s.option("index_separator", &Self::separator).defaults_to("-").help("What stands between its parts.");
}

void IndexSetup::describe(Schema<IndexSetup>& s) {
  using Self = IndexSetup;
  s.option("template_name", &Self::template_name_).help("An index template to create, with placeholders.");
  s.option("template_file", &Self::template_file_).help("Its JSON.");
  s.option("customize_template", &Self::replacements_).help("Text in that file, and what replaces it in lower case.");
  s.option("templates", &Self::template_files_).help("More templates: their names and files.");
  s.option("template_overwrite", &Self::overwrite_).defaults_to("false").help("Replace a template that exists.");
  s.option("use_legacy_template", &Self::is_legacy_).defaults_to("true").help("Use _template, not _index_template.");
  s.option("fail_on_putting_template_retry_exceed", &Self::is_required_)
      .defaults_to("true")
      .help("While the cluster refuses a template, records wait. False sends them without it.");
}

void IndexSetup::configure(const Setup& setup) {
  reporter_ = &setup.reporter();
  Arena arena;
  const auto read = [&](std::string_view option, const std::string& path, bool is_final) {
    return located_at(setup.where(option), [&] {
      std::string text = read_text_file(path);
      if (is_final) object_in(text, path, arena);
      return text;
    });
  };
  for (const auto& [name, path] : template_files_) other_templates_.emplace_back(name, read("templates", path, true));
  for (const auto& [text, replacement] : replacements_) {
    if (text.empty()) fail_at(setup.where("customize_template"), "customize_template: the text to replace is empty");
    customizations_.emplace_back(text,
                                 ChunkText{{.value = replacement, .value_at = setup.where("customize_template")}});
  }
  if (!template_file_.empty() && (template_name_.is_set() || lifecycle.enabled || data_stream)) {
    main_template_ = read("template_file", template_file_, replacements_.empty());
  } else if (!template_file_.empty() || template_name_.is_set()) {
    setup.warn(setup.where(template_file_.empty() ? "template_name" : "template_file"),
               "template_name and template_file have no effect without each other");
  }
  if ((lifecycle.enabled || lifecycle.rollover_index) && (!main_template_ || data_stream)) {
    const std::string_view option = lifecycle.enabled ? "enable_ilm" : "rollover_index";
    setup.warn(setup.where(option),
               fmt::format("{} has no effect {}", option, data_stream ? "on a data stream" : "without a template"));
    lifecycle.enabled = lifecycle.rollover_index = false;
  }
  if (lifecycle.enabled && lifecycle.deflector_alias.is_set()) {
    fail_at(setup.where("deflector_alias"), "deflector_alias and enable_ilm cannot be used together");
  }

  const auto parse = [&](std::string_view option, const std::string& text) {
    return located_at(setup.where(option), [&] { return object_in(text.empty() ? "{}" : text, option, arena); });
  };
  const Record named = parse("ilm_policies", lifecycle.policies);
  for (const Field& field : named.fields()) policies_.emplace(field.key, to_json(field.value));
  if (parse("ilm_policy", lifecycle.policy).fields().empty()) lifecycle.policy.clear();
  if (data_stream && parse("data_stream_ilm_policy", data_stream->policy).fields().empty()) data_stream->policy.clear();
}

void IndexSetup::use_chunk_keys(const ChunkKeys& keys) {
  for (ChunkText* text :
       {&template_name_, &lifecycle.policy_id, &lifecycle.deflector_alias, &lifecycle.application_name}) {
    text->compile(keys);
  }
  for (auto& [text, replacement] : customizations_) replacement.compile(keys);
  if (!data_stream) return;
  data_stream->template_name.compile(keys);
  data_stream->policy_name.compile(keys);
}

void IndexSetup::prepare(Cluster& cluster, Chunk& chunk, const Index& index) const {
  const Session session(cluster, chunk, *reporter_);
  try {
    for (const auto& each : other_templates_) {
      const std::string path = template_path(each.first);
      cluster.prepare_once(path, [&] { session.install(path, each.second, overwrite_); });
    }
    if (main_template_ && (template_name_.is_set() || lifecycle.enabled)) prepare_template(session, chunk, index);
    if (data_stream) cluster.prepare_once(index.name, [&] { prepare_data_stream(session, chunk, index.name); });
  } catch (const Postponed& refusal) {
    if (is_required_) throw;
    reporter_->count_event("template_refused", 1, [&] { return refusal.cause(); });
  }
}

void IndexSetup::prepare_template(const Session& session, Chunk& chunk, const Index& index) const {
  if (!lifecycle.enabled) {
    const std::string path = template_path(template_name_.fill(chunk));
    session.cluster.prepare_once(path, [&] { session.install(path, customized_template(chunk), overwrite_); });
    if (!lifecycle.rollover_index) return;
  }
  const bool has_deflector = lifecycle.deflector_alias.is_set();
  const std::string alias = has_deflector ? lifecycle.deflector_alias.fill(chunk) : index.name;
  session.cluster.prepare_once(alias, [&] {
    const std::string application = lifecycle.application_name.fill(chunk);
    const bool is_dated = !index.date.empty() && !has_deflector;
    const std::string first_part =
        ascii_lower(is_dated        ? index.prefix + index.separator + application + index.separator + index.date
                    : has_deflector ? index.configured_name
                                    : index.name);
    if (lifecycle.enabled) {
      const std::string id = lifecycle.policy_id.fill(chunk);
      const std::string& own = policies_.contains(id) ? policies_.at(id) : lifecycle.policy;
      session.install(path_of("_ilm/policy", id), own.empty() ? kUsualPolicy : own,
                      lifecycle.overwrite && !own.empty());
      session.install(template_path(alias), with_lifecycle(customized_template(chunk), first_part, alias, id),
                      overwrite_);
    }
    if (session.exists(path_of("_alias", alias))) return;
    std::string first = first_part;
    if (!is_dated) first += lifecycle.separator + ascii_lower(application);
    if (!is_dated && !lifecycle.date_pattern.empty()) first += "-{" + lifecycle.date_pattern + "}";
    // In one step with its alias, so that a crash leaves no index without one.
    session.create("/" + uri_encode("<" + first + "-000001>"),
                   fmt::format(R"({{"aliases":{{{}:{{"is_write_index":true}}}}}})", to_json(Value::text(alias))),
                   path_of("_alias", alias));
  });
}

void IndexSetup::prepare_data_stream(const Session& session, Chunk& chunk, const std::string& name) const {
  const DataStreamOptions& options = *data_stream;
  const std::string path = path_of("_data_stream", name);
  const std::string policy_name = options.policy_name.is_set() ? options.policy_name.fill(chunk) : name + "_policy";
  const bool exists = session.exists(path);
  if (options.has_policy && (!exists || options.overwrite_policy)) {
    session.install(path_of("_ilm/policy", policy_name), options.policy.empty() ? kUsualPolicy : options.policy,
                    options.overwrite_policy);
  }
  if (exists && !overwrite_) return;

  Arena arena;
  Record body = object_in(main_template_ ? customized_template(chunk) : "{}", template_file_, arena);
  // The templates of the streams app and app2 would overlap, which the cluster refuses.
  const bool is_one_of_many =
      options.name.value.find_first_of("$%") != std::string::npos && !options.template_name.is_set();
  const Value pattern = Value::text(arena.copy(is_one_of_many ? name : name + "*"));
  body.set("index_patterns", Value::array({&pattern, 1}));
  body.set("data_stream", object_at(body, "data_stream").object());
  if (options.has_policy) {
    Record inner = object_at(body, "template");
    Record settings = object_at(inner, "settings");
    set_lifecycle_setting(settings, "name", policy_name);
    inner.set("settings", settings.object());
    body.set("template", inner.object());
  }
  const std::string template_name =
      options.template_name.is_set() ? options.template_name.fill(chunk) : name + "_template";
  session.install(path_of("_index_template", template_name), to_json(body.object()), overwrite_);
  if (!exists) session.create(path, "", path);
}

std::string IndexSetup::customized_template(const Chunk& chunk) const {
  std::string text = *main_template_;
  for (const auto& [placeholder, replacement] : customizations_) {
    const std::string value = ascii_lower(replacement.fill(chunk));
    for (size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos; at += value.size()) {
      text.replace(at, placeholder.size(), value);
    }
  }
  return text;
}

std::string IndexSetup::template_path(std::string_view name) const {
  return path_of(is_legacy_ ? "_template" : "_index_template", name);
}

/// The template for the indices behind one alias, whose names start with `first_part`.
std::string IndexSetup::with_lifecycle(std::string_view text, const std::string& first_part, const std::string& alias,
                                       const std::string& policy_id) const {
  Arena arena;
  Record body = object_in(text, template_file_, arena);
  const Value pattern = Value::text(arena.copy(first_part + lifecycle.separator + "*"));
  body.set("index_patterns", Value::array({&pattern, 1}));

  // It must outrank the template of any alias whose name is a part of this one's.
  const std::string_view rank = is_legacy_ ? "order" : "priority";
  const Value given = member(body.object(), rank);
  const int64_t parts = 1 + std::ranges::count(first_part, lifecycle.separator.empty() ? '-' : lifecycle.separator[0]);
  body.set(rank, Value::integer(parts + (given.is_integer() ? given.as_integer() : is_legacy_ ? 50 : 100)));

  Record inner = object_at(body, "template");
  Record& holder = is_legacy_ ? body : inner;
  Record settings = object_at(holder, "settings");
  set_lifecycle_setting(settings, "name", policy_id);
  set_lifecycle_setting(settings, "rollover_alias", alias);
  holder.set("settings", settings.object());
  // In a legacy template, this is the old name of index_patterns.
  is_legacy_ ? body.remove("template") : body.set("template", inner.object());
  return to_json(body.object());
}

}  // namespace lagline::search
