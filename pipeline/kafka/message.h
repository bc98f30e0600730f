#pragma once

#include "pipeline/stream/stream.h"

struct rd_kafka_message_s;
struct rd_kafka_queue_s;

namespace lagline::kafka {

using FetchedMessage = std::unique_ptr<rd_kafka_message_s, void (*)(rd_kafka_message_s*)>;
using Queue = std::unique_ptr<rd_kafka_queue_s, void (*)(rd_kafka_queue_s*)>;

struct Header {
  std::string_view name;
  std::string_view value;
};
/// May change a record by its message's headers, which lie in `arena` too.
using Amend = std::function<void(StreamRecord&, std::span<const Header>, Arena& arena)>;

/// Its shard is the partition, its index the offset, and its tag the topic. Its bytes are copied to `arena`.
StreamRecord record_of(const rd_kafka_message_s& message, Arena& arena, const Clock& clock, const Amend& amend);

}  // namespace lagline::kafka
