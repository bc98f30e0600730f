#pragma once

#include <mutex>
#include <set>

#include "formats/text.h"
#include "pipeline/aws/client.h"

namespace lagline::cloudwatch {

struct Event {
  int64_t millis = 0;
  uint64_t place = 0;  // in its chunk
  std::string message;

  /// As it counts towards kLargestBatch.
  [[nodiscard]] size_t size() const { return message.size() + 26; }
};

constexpr size_t kLargestBatch = 1 << 20;

/// A log stream, with what its group gets if that has to be created.
struct Stream {
  std::string group;
  std::string name;
  std::optional<int64_t> retention_days;
  StringPairs tags;

  [[nodiscard]] std::string title() const { return fmt::format("the stream {} of {}", printable(name), group); }
};

/// This plugin's own spelling of <assume_role_credentials>.
struct StsOptions : aws::Role {
  static void describe(Schema<StsOptions>& s);
};

/// CloudWatch Logs. Once it is configured, any thread may use it.
class LogService {
 public:
  static void describe(Schema<LogService>& s);
  void configure(const Setup& setup);

  [[nodiscard]] const std::string& host() const { return client_.endpoint().host; }

  /// Puts the events in as few batches as the limits allow, and marks each in the chunk. Throws as
  /// BufferedOutput::send() does: Postponed if other streams may well work.
  void put(const Stream& stream, std::vector<Event> events, Chunk& chunk);

 private:
  [[nodiscard]] std::vector<uint64_t> batch_sizes(std::span<const Event> events) const;
  void put_batch(const Stream& stream, std::span<const Event> events, Chunk& chunk);
  void create(const Stream& stream, Chunk& chunk);
  void create_group(const Stream& stream, Chunk& chunk);
  /// Calls again for a while if it is throttled. It is no error that what it creates exists.
  Value call(std::string_view operation, std::span<const Field> request, Arena& arena, Chunk& chunk) const;

  aws::Client client_;
  bool auto_create_ = false;
  int64_t max_events_ = 0;
  bool use_sts_ = false;
  StsOptions role_;
  bool use_container_ = false;

  Reporter* reporter_ = nullptr;
  std::mutex mutex_;
  std::set<std::string> unfinished_groups_;  // which may exist, but lack their retention
};

}  // namespace lagline::cloudwatch
