#include "pipeline/kafka/prefetch.h"

namespace lagline::kafka {
namespace {

constexpr size_t kPrefetchBytes = 2 << 20;
constexpr size_t kPrefetchMessages = 20'000;

}  // namespace

void Prefetch::limit(Properties& properties) {
  properties.insert({{"queued.max.messages.kbytes", std::to_string(kPrefetchBytes >> 10)},
                     {"queued.min.messages", std::to_string(kPrefetchMessages)}});
  // Each broker's answer comes on top of a full queue. librdkafka refuses a limit below message.max.bytes.
  if (!properties.contains("message.max.bytes")) properties.insert({"fetch.max.bytes", "1048576"});
}

void Prefetch::note_taken(size_t bytes) { taken_ += std::max(bytes, kPrefetchBytes / kPrefetchMessages); }

bool Prefetch::is_due() const { return taken_ >= kPrefetchBytes / 4; }

void Prefetch::wake(const Client& client, const Offsets& partitions) {
  taken_ = 0;
  std::ignore = offsets_at(client, partitions, kEndOffset, Duration::zero());
}

}  // namespace lagline::kafka
