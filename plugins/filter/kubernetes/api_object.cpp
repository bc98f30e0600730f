#include "plugins/filter/kubernetes/api_object.h"

#include <algorithm>

#include "formats/time/iso8601.h"

namespace lagline::kubernetes {
namespace {

constexpr int64_t kRunsKept = 8;

std::string text_at(const Value& object, std::string_view key) { return to_text(member(object, key)); }

std::span<const Value> items_at(const Value& object, std::string_view key) {
  const Value array = member(object, key);
  return array.is_array() ? array.items() : std::span<const Value>();
}

StringPairs pairs_at(const Value& object, std::string_view key) {
  StringPairs pairs;
  if (const Value map = member(object, key); map.is_object()) {
    for (const Field& field : map.fields()) pairs.emplace_back(field.key, to_text(field.value));
  }
  return pairs;
}

/// Without the runtime's name, as in containerd://ID.
std::string container_id_in(const Value& status) {
  const std::string id = text_at(status, "containerID");
  return id.substr(id.rfind('/') + 1);
}

void add_runs(const Value& status, std::vector<ContainerRun>& runs) {
  const Value restarts = member(status, "restartCount");
  ContainerRun run{text_at(status, "name"), container_id_in(status), text_at(status, "image"),
                   text_at(status, "imageID"), restarts.is_integer() ? std::max<int64_t>(restarts.as_integer(), 0) : 0};
  if (run.id.empty()) return;
  runs.push_back(run);
  // While a container waits to start again, its last state is the same run.
  const std::string last_id = container_id_in(member(member(status, "lastState"), "terminated"));
  if (last_id.empty() || last_id == run.id) return;
  run.id = last_id;
  --run.restart_count;
  runs.push_back(std::move(run));
}

}  // namespace

ApiObject ApiObject::from_json(const Value& json) {
  const Value metadata = member(json, "metadata");
  const Value spec = member(json, "spec");
  const Value status = member(json, "status");
  const Result<Moment> created = parse_iso8601(text_at(metadata, "creationTimestamp"), TimeZone::utc());
  ApiObject object{.namespace_name = text_at(metadata, "namespace"),
                   .name = text_at(metadata, "name"),
                   .uid = text_at(metadata, "uid"),
                   .created = created ? nearest_instant(created->millis()) : Instant(),
                   .labels = pairs_at(metadata, "labels"),
                   .annotations = pairs_at(metadata, "annotations"),
                   .static_uid = text_at(member(metadata, "annotations"), "kubernetes.io/config.mirror"),
                   .ip = text_at(status, "podIP"),
                   .node = text_at(spec, "nodeName")};
  for (const Value& owner : items_at(metadata, "ownerReferences")) {
    object.owners.emplace_back(text_at(owner, "kind"), text_at(owner, "name"));
  }
  for (const std::string_view list : {"containers", "initContainers", "ephemeralContainers"}) {
    for (const Value& each : items_at(spec, list)) {
      object.images.emplace_back(text_at(each, "name"), text_at(each, "image"));
    }
  }
  for (const std::string_view list : {"containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"}) {
    for (const Value& each : items_at(status, list)) add_runs(each, object.runs);
  }
  return object;
}

void ApiObject::write(ByteWriter& out) const {
  for (const std::string* text : {&namespace_name, &name, &uid, &static_uid, &ip, &node}) out.text(*text);
  out.signed_varint(epoch_millis(created));
  for (const StringPairs* pairs : {&labels, &annotations, &owners, &images}) {
    out.varint(pairs->size());
    for (const auto& [key, value] : *pairs) {
      out.text(key);
      out.text(value);
    }
  }
  out.varint(runs.size());
  for (const ContainerRun& run : runs) {
    for (const std::string* text : {&run.container_name, &run.id, &run.image, &run.image_id}) out.text(*text);
    out.signed_varint(run.restart_count);
  }
}

ApiObject ApiObject::read(ByteReader& in) {
  ApiObject it;
  for (std::string* text : {&it.namespace_name, &it.name, &it.uid, &it.static_uid, &it.ip, &it.node}) *text = in.text();
  it.created = nearest_instant(in.signed_varint());
  for (StringPairs* pairs : {&it.labels, &it.annotations, &it.owners, &it.images}) {
    pairs->resize(in.count());
    for (auto& [key, value] : *pairs) {
      key = in.text();
      value = in.text();
    }
  }
  it.runs.resize(in.count());
  for (ContainerRun& run : it.runs) {
    for (std::string* text : {&run.container_name, &run.id, &run.image, &run.image_id}) *text = in.text();
    run.restart_count = in.signed_within(-1, INT64_MAX);
  }
  return it;
}

void ApiObject::keep_runs_of(const ApiObject& earlier) {
  for (const ContainerRun& old : earlier.runs) {
    if (const auto same = std::ranges::find(runs, old.id, &ContainerRun::id); same != runs.end()) {
      // A last state names no image, and the container's may have been changed since.
      if (!old.image_id.empty()) *same = old;
      continue;
    }
    const auto latest = std::ranges::find(runs, old.container_name, &ContainerRun::container_name);
    if (latest == runs.end() || latest->restart_count - kRunsKept < old.restart_count) runs.push_back(old);
  }
}

const ContainerRun* ApiObject::run_of(const ContainerNames& names) const {
  const auto run = std::ranges::find_if(runs, [&](const ContainerRun& each) {
    if (each.container_name != names.container_name) return false;
    if (!names.container_id.empty()) return each.id.starts_with(names.container_id);
    return each.restart_count == names.restart_count;
  });
  return run != runs.end() ? &*run : nullptr;
}

}  // namespace lagline::kubernetes
