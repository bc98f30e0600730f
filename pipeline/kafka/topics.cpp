#include "pipeline/kafka/topics.h"

#include <librdkafka/rdkafka.h>

namespace lagline::kafka {

TopicNames Topics::choose_from(const TopicNames& existing) const {
  TopicNames chosen = names;
  for (const std::string& name : existing) {
    if (name == "__consumer_offsets" || name == "__transaction_state" || name == "__share_group_state") continue;
    if (std::ranges::any_of(patterns, [&](const Regex& pattern) { return pattern.matches(name); })) chosen.insert(name);
  }
  return chosen;
}

std::optional<TopicNames> list_topics(const Client& client, Duration timeout) {
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(client.handle(), /*all_topics=*/1, nullptr, &answer, static_cast<int>(to_millis(timeout))) != 0)
    return std::nullopt;
  const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
      answer, rd_kafka_metadata_destroy);
  TopicNames names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.err == RD_KAFKA_RESP_ERR_NO_ERROR) names.insert(topic.topic);
  }
  return names;
}

}  // namespace lagline::kafka
