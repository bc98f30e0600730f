#pragma once

#include "formats/bytes.h"
#include "formats/containers/container_log.h"
#include "pipeline/schema/option_types.h"

namespace lagline::kubernetes {

/// One start of one of a pod's containers.
struct ContainerRun {
  std::string container_name;
  std::string id;
  std::string image;
  std::string image_id;
  int64_t restart_count = 0;

  bool operator==(const ContainerRun&) const = default;
};

/// What is kept of a pod or a namespace.
struct ApiObject {
  std::string namespace_name;  // empty for a namespace
  std::string name;
  std::string uid;
  Instant created;
  StringPairs labels;
  StringPairs annotations;

  // Only for a pod.
  std::string static_uid;  // what names the folder of a static pod, whose object is only a mirror
  std::string ip;
  std::string node;
  StringPairs owners;  // kind and name
  StringPairs images;  // by container, as the spec names them
  std::vector<ContainerRun> runs;

  static ApiObject from_json(const Value& json);
  /// Throws Error.
  static ApiObject read(ByteReader& in);
  void write(ByteWriter& out) const;

  /// The API tells only of a container's last two runs, and the logs of earlier ones may still be unread.
  void keep_runs_of(const ApiObject& earlier);
  /// Null unless the container's id or its restart count says which it is.
  [[nodiscard]] const ContainerRun* run_of(const ContainerNames& names) const;

  bool operator==(const ApiObject&) const = default;
};

}  // namespace lagline::kubernetes
