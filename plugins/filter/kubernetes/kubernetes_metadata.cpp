#include "formats/text.h"
#include "pipeline/plugin/filter.h"
#include "pipeline/plugin/testable.h"
#include "plugins/filter/kubernetes/cluster_view.h"

namespace lagline::kubernetes {
namespace {

constexpr std::string_view kTagPattern =
    R"(/var\.log\.(?:containers\.(?<pod_name>[^_]+)_(?<namespace>[^_]+)_(?<container_name>[^_]+)-(?<docker_id>\w{64}))"
    R"(|pods\.(?<namespace>[^_]+)_(?<pod_name>[^_]+)_(?<pod_uuid>[^._]+)\.(?<container_name>[^._]+))"
    R"(\.(?<restart_count>\d+))\.log$/)";

/// As the `container` parser writes them.
ContainerNames names_in(const Record& record) {
  const Value pod = member(record.object(), "kubernetes");
  if (!pod.is_object()) return {};
  const auto text_at = [](const Value& object, std::string_view key) {
    const Value value = member(object, key);
    return value.is_text() ? value.as_text() : std::string_view();
  };
  const Value restarts = member(pod, "restart_count");
  return {text_at(pod, "container_name"),
          text_at(pod, "namespace_name"),
          text_at(pod, "pod_name"),
          text_at(pod, "pod_id"),
          text_at(member(record.object(), "docker"), "container_id"),
          restarts.is_integer() ? std::optional(restarts.as_integer()) : std::nullopt};
}

void add_text(Record& object, std::string_view key, std::string_view text) {
  if (!text.empty()) object.set_text(key, text);
}

void add_map(Record& object, std::string_view key, const StringPairs& pairs) {
  Arena& arena = object.arena();
  Record map(arena, {});
  for (const auto& [name, text] : pairs) map.append(arena.copy(name), Value::text(arena.copy(text)));
  if (!pairs.empty()) object.append(key, map.object());
}

class MetadataFilter final : public Filter, public LookupFilter {
 public:
  static void describe(Schema<MetadataFilter>& s) {
    using Self = MetadataFilter;
    s.summary(
        "Adds a container's pod and namespace, with their labels, from the Kubernetes API. See container-logs.md.");
    s.from_fluentd();
    s.option("tag_to_kubernetes_name_regexp", &Self::tag_pattern_)
        .help(
            "Finds pod_name, namespace, container_name, and docker_id or pod_uuid in the tag. By default the tag ends "
            "in a path under /var/log/containers or /var/log/pods.");
    s.option("lookup_from_k8s_field", &Self::trusts_fields_)
        .defaults_to("true")
        .help("Take the names from the record's field `kubernetes` if it has them.");
    s.option("skip_labels", &Self::skips_labels_).defaults_to("false").help("Leave out all labels.");
    s.option("skip_pod_labels", &Self::skips_pod_labels_).defaults_to("false").help("Leave out the pod's.");
    s.option("skip_namespace_labels", &Self::skips_namespace_labels_)
        .defaults_to("false")
        .help("Leave out the namespace's.");
    s.option("skip_container_metadata", &Self::skips_images_).defaults_to("false").help("Leave out the image.");
    s.option("skip_master_url", &Self::skips_url_).defaults_to("false").help("Leave out the API's address.");
    s.option("skip_namespace_metadata", &Self::skips_namespace_)
        .defaults_to("false")
        .help("Add only the namespace's name, and do not watch namespaces.");
    s.option("include_ownerrefs_metadata", &Self::has_owners_).defaults_to("false").help("Add the pod's owners.");
    s.include(&Self::cluster_);
  }

  void configure(const Setup& setup) {
    if (!tag_pattern_) tag_pattern_ = Regex::from_config(kTagPattern);
    for (const std::string_view name : {"pod_name", "namespace", "container_name"}) {
      if (std::ranges::count(tag_pattern_->named_groups(), name, &Regex::NamedGroup::name) > 0) continue;
      fail_at(setup.where("tag_to_kubernetes_name_regexp"), "the regexp needs a group (?<{}>...)", name);
    }
    cluster_.configure(setup, !skips_namespace_);
  }

  void apply(Batch& batch, Batch& /*rejected*/, Reporter& reporter) const override {
    const ContainerNames in_tag = names_in_tag(batch.tag);
    Metadata metadata;
    Value seen;  // the last record's field `kubernetes`
    size_t lacking = 0;
    std::string_view lacking_pod;
    for (Record& record : batch.records) {
      // The records of one file share the very bytes of that field, or have none.
      const Value own = trusts_fields_ ? member(record.object(), "kubernetes") : Value();
      if (&record == batch.records.data() || !is_same_object(own, seen)) {
        const ContainerNames in_record = own.is_null() ? ContainerNames() : names_in(record);
        const bool is_own = in_record.name_a_pod();
        const ContainerNames& names = is_own ? in_record : in_tag;
        if (names != metadata.names) metadata = metadata_for(names, is_own, record.time, batch.arena());
        seen = own;
      }
      if (metadata.kubernetes.is_null()) continue;
      if (!metadata.docker.is_null()) record.set("docker", metadata.docker);
      record.set("kubernetes", metadata.kubernetes);
      if (metadata.has_pod || !cluster_.api().has_address()) continue;
      ++lacking;
      lacking_pod = metadata.names.pod_name;
    }
    reporter.count_event("pod_unknown", lacking, [&] {
      return fmt::format("the API has told of no pod {} at that time, so its records get only their names",
                         printable(lacking_pod));
    });
  }

  void assume_answer(const Value& object) const override { assumed_ = object; }
  [[nodiscard]] std::string_view without_answer() const override {
    return "does not ask the Kubernetes API in a test, so records get only the names that their tag or path has. A "
           "case "
           "can give the rest, such as labels, under lookups.";
  }

 private:
  /// The fields for one container's records.
  struct Metadata {
    ContainerNames names;
    Value docker;
    Value kubernetes;
    bool has_pod = false;
  };

  static bool is_same_object(const Value& a, const Value& b) {
    return a.is_object() && b.is_object() ? a.fields().data() == b.fields().data() : a.is_object() == b.is_object();
  }

  [[nodiscard]] ContainerNames names_in_tag(std::string_view tag) const {
    RegexMatch match;
    if (tag_pattern_->search(tag, match) != Regex::Outcome::Match) return {};
    const auto group = [&](std::string_view name) {
      for (const Regex::NamedGroup& each : tag_pattern_->named_groups()) {
        if (const auto text = match.group(each.index); text && each.name == name) return *text;
      }
      return std::string_view();
    };
    return {group("container_name"), group("namespace"), group("pod_name"),
            group("pod_uuid"),       group("docker_id"), parse_integer(group("restart_count"))};
  }

  Metadata metadata_for(const ContainerNames& names, bool is_from_record, Instant time, Arena& arena) const {
    if (!names.name_a_pod()) return {names};
    const std::shared_ptr<const ApiObject> pod = cluster_.find_pod(names, time);
    const ContainerRun* run = pod ? pod->run_of(names) : nullptr;
    Record fields(arena, {});
    add_text(fields, "container_name", names.container_name);
    add_text(fields, "namespace_name", names.namespace_name);
    add_text(fields, "pod_name", names.pod_name);
    if (pod && !skips_images_) add_image(*pod, run, names.container_name, fields);
    add_text(fields, "pod_id", pod ? pod->uid : names.pod_id);
    if (is_from_record && names.restart_count) fields.append("restart_count", Value::integer(*names.restart_count));
    if (pod) add_pod(*pod, fields);
    // A pod that is known is in the namespace of its own time, whatever the record's time says.
    if (const auto space = cluster_.find_namespace(names.namespace_name, pod ? pod->created : time)) {
      add_text(fields, "namespace_id", space->uid);
      if (!skips_labels_ && !skips_namespace_labels_) add_map(fields, "namespace_labels", space->labels);
      add_map(fields, "namespace_annotations", space->annotations);
    }
    if (assumed_) std::ranges::for_each(assumed_->fields(), [&](const Field& f) { fields.set(f.key, f.value); });
    Record docker(arena, {});
    add_text(docker, "container_id", run != nullptr ? run->id : names.container_id);
    return {names, docker.fields().empty() ? Value() : docker.object(), fields.object(), pod || assumed_};
  }

  static void add_image(const ApiObject& pod, const ContainerRun* run, std::string_view container, Record& fields) {
    if (run != nullptr) {
      add_text(fields, "container_image", run->image);
      return add_text(fields, "container_image_id", run->image_id);
    }
    for (const auto& [name, image] : pod.images) {
      if (name == container) add_text(fields, "container_image", image);
    }
  }

  void add_pod(const ApiObject& pod, Record& fields) const {
    add_text(fields, "pod_ip", pod.ip);
    add_text(fields, "host", pod.node);
    if (has_owners_ && !pod.owners.empty()) {
      fields.append("ownerrefs", array_of_objects(pod.owners, fields.arena(), [](const auto& owner, Record& out) {
                      out.set_text("kind", owner.first);
                      out.set_text("name", owner.second);
                    }));
    }
    if (!skips_labels_ && !skips_pod_labels_) add_map(fields, "labels", pod.labels);
    add_map(fields, "annotations", pod.annotations);
    if (!skips_url_) add_text(fields, "master_url", cluster_.api().shown_url());
  }

  std::optional<Regex> tag_pattern_;
  bool trusts_fields_ = true;
  bool skips_labels_ = false;
  bool skips_pod_labels_ = false;
  bool skips_namespace_labels_ = false;
  bool skips_images_ = false;
  bool skips_url_ = false;
  bool skips_namespace_ = false;
  bool has_owners_ = false;
  mutable ClusterView cluster_;           // it has its own locks
  mutable std::optional<Value> assumed_;  // only under lagline test, which has one thread
};

const Register<MetadataFilter> registered{"kubernetes_metadata"};

}  // namespace
}  // namespace lagline::kubernetes
