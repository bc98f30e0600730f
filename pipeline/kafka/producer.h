#pragma once

#include <deque>
#include <set>

#include "pipeline/buffer/chunk.h"
#include "pipeline/kafka/client.h"

namespace lagline::kafka {

struct ProducerRecord {
  std::string topic;
  std::string_view value;
  std::optional<std::string_view> key;
  std::optional<int32_t> partition;
  std::optional<std::string_view> partition_key;  // chooses the partition in place of the key
  std::optional<Instant> time;                    // else the time of sending
  std::vector<std::pair<std::string_view, std::string_view>> headers;
};

/// Copies a message to the client's queue, and returns librdkafka's code. Its delivery report gets `opaque`.
int enqueue(const Client& client, const ProducerRecord& message, int32_t partition, void* opaque);

/// Sends a chunk's messages, and waits until the cluster has them all. Any thread may use it; they take turns.
class Producer {
 public:
  using Produce = std::function<void(const ProducerRecord&)>;

  Producer(Properties properties, Reporter& reporter, const Clock& clock)
      : properties_(std::move(properties)), reporter_(reporter), clock_(clock) {}

  /// `write` calls its argument for each record, and may be called again. Returns how many Kafka took. Throws as
  /// BufferedOutput::send() does.
  uint64_t send(Chunk& chunk, const std::function<void(const Produce&)>& write);
  void close();

 private:
  using Write = std::function<void(const Produce&)>;

  void connect();
  void note_report(uint64_t place, int error);
  void send_all(const Write& write);
  void resend_refused_batches(const Write& write);
  void shrink_batches();
  void produce(const ProducerRecord& message, uint64_t place);
  int32_t partition_for(const std::string& topic, std::string_view key);
  void await_reports();
  void await_all_reports();

  Properties properties_;
  Reporter& reporter_;
  const Clock& clock_;

  std::mutex mutex_;
  std::atomic<bool> has_transmitted_ = false;  // in this send; set by librdkafka's threads
  std::optional<Client> client_;
  // The state of the send in progress.
  std::chrono::steady_clock::time_point began_;
  std::map<std::string, int32_t> partition_counts_;
  Chunk* chunk_ = nullptr;
  std::deque<uint64_t> places_;  // each message points to its own
  std::set<uint64_t> suspects_;  // their batches were refused, perhaps for another record's sake
  bool sends_singly_ = false;
  bool batch_was_too_large_ = false;
  uint64_t unreported_ = 0;
  uint64_t delivered_ = 0;
  int failure_ = 0;  // librdkafka's code
};

}  // namespace lagline::kafka
