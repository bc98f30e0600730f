#pragma once

#include <set>

#include "formats/regex.h"
#include "pipeline/kafka/client.h"

namespace lagline::kafka {

using TopicNames = std::set<std::string>;

/// What a consumer reads. Patterns are matched here, since librdkafka knows only POSIX's syntax.
struct Topics {
  TopicNames names;
  std::vector<Regex> patterns;

  /// `names`, and those of `existing` that match a pattern and are not Kafka's own.
  [[nodiscard]] TopicNames choose_from(const TopicNames& existing) const;
};

/// The topics that this client may see, or nothing if no broker answers in time. Asking also lets the client's group
/// notice a new topic at once.
std::optional<TopicNames> list_topics(const Client& client, Duration timeout);

}  // namespace lagline::kafka
