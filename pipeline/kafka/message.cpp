#include "pipeline/kafka/message.h"

#include <librdkafka/rdkafka.h>

namespace lagline::kafka {
namespace {

std::string_view view(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

}  // namespace

StreamRecord record_of(const rd_kafka_message_s& message, Arena& arena, const Clock& clock, const Amend& amend) {
  const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
  const Result<Instant> stamped = Moment::from_millis(millis).instant();
  const Instant arrival = millis >= 0 && stamped ? *stamped : clock.now();
  const char* topic = rd_kafka_topic_name(message.rkt);
  StreamRecord record{Value::text(arena.copy(view(message.payload, message.len))),
                      arrival,
                      arrival,
                      arena.copy(topic),
                      arena.copy(view(message.key, message.key_len)),
                      static_cast<uint32_t>(message.partition),
                      static_cast<uint64_t>(message.offset)};
  std::vector<Header> headers;
  rd_kafka_headers_t* all = nullptr;
  rd_kafka_message_headers(&message, &all);
  if (all != nullptr) headers.reserve(rd_kafka_header_cnt(all));
  const char* name = nullptr;
  const void* value = nullptr;
  for (size_t size = 0; all != nullptr && rd_kafka_header_get_all(all, headers.size(), &name, &value, &size) == 0;) {
    headers.push_back({arena.copy(name), arena.copy(view(value, size))});
  }
  amend(record, headers, arena);
  return record;
}

}  // namespace lagline::kafka
