#include "plugins/input/kinesis_api/stream_consumer.h"

namespace lagline::kinesis_api {
namespace {

std::string consumers_key(std::string_view stream) { return fmt::format("kinesis_consumers/{}", stream); }

}  // namespace

std::vector<StreamConsumer> load_consumers(const Store& store, std::string_view stream) {
  const std::string entry = store.get(consumers_key(stream)).value_or("");
  std::vector<StreamConsumer> consumers;
  for (ByteReader in(entry); !in.at_end();) {
    consumers.push_back({std::string(in.text()), nearest_instant(in.signed_varint())});
  }
  std::ranges::sort(consumers, {}, &StreamConsumer::name);
  return consumers;
}

void put_consumers(std::string_view stream, std::span<const StreamConsumer> consumers, Transaction& transaction) {
  if (consumers.empty()) return transaction.erase(consumers_key(stream));
  ByteWriter out;
  for (const StreamConsumer& consumer : consumers) {
    out.text(consumer.name);
    out.signed_varint(epoch_millis(consumer.created));
  }
  transaction.put(consumers_key(stream), out.str());
}

}  // namespace lagline::kinesis_api
