#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "pipeline/aws/client.h"
#include "pipeline/stream/stream.h"

namespace lagline::kinesis {

/// Polls the shards of a stream side by side, and a shard only once its parents have ended. One thread lists the
/// shards, and a few others fetch from whichever is due.
class Reader final : public StreamReader {
 public:
  struct Settings {
    std::string stream;
    Duration poll_interval;
  };

  /// The request needs a reporter.
  Reader(const aws::Client& client, Settings settings, const ReadRequest& request, const Clock& clock);
  ~Reader() override { close(); }

  bool read(Arena& arena, std::vector<StreamRecord>& records) override;
  bool await_more(const Cancelled& cancelled) override;
  [[nodiscard]] std::string position() const override;
  [[nodiscard]] bool precedes(const StreamRecord& record, std::string_view position) const override;
  [[nodiscard]] bool has_reached(std::string_view position) const override;
  void close() override;
  [[nodiscard]] std::vector<ShardLag> lag(Instant now) const override;
  [[nodiscard]] uint64_t unread() const override;
  [[nodiscard]] std::optional<Backlog> fault() const override;

 private:
  using Steady = std::chrono::steady_clock;

  struct ShardPosition {
    std::string last;  // a sequence number; empty before the first record
    bool has_ended = false;
  };
  struct FetchedRecord {
    std::string data;
    std::string key;
    std::string sequence;
    Instant arrival;
  };
  /// The result of one call.
  struct Page {
    uint32_t shard;
    std::deque<FetchedRecord> records;
    bool ends_shard;
    std::string stream_created;  // if set, this page only marks that later pages come from that stream
  };
  struct Poll {
    ShardPosition place;
    Shard listed;
    std::string iterator;
    Steady::time_point due;
    size_t expected_bytes = kLargestReply;
    int throttlings = 0;
    bool is_failing = false;
    bool is_taken = false;  // by a fetching thread, which works on a copy
  };
  struct Fetched {
    Page page;
    Duration behind{0};
    Steady::time_point asked_at;
  };
  using Lock = std::unique_lock<std::mutex>;
  using Polls = std::map<uint32_t, Poll>;

  static constexpr size_t kLargestReply = 10 << 20;

  static std::map<uint32_t, ShardPosition> positions_in(std::string_view position);

  // On the listing thread.
  void keep_listing();
  bool identify_stream();
  std::map<uint32_t, Shard> list_shards();
  void take_listing(const std::map<uint32_t, Shard>& shards);

  // On the fetching threads.
  void keep_fetching();
  Polls::iterator await_due_shard(Lock& lock);
  [[nodiscard]] bool is_ready(const Poll& poll) const;
  std::optional<Fetched> try_to_fetch(uint32_t shard, Poll& poll);
  std::optional<Fetched> fetch(uint32_t shard, Poll& poll);
  std::string iterator_for(uint32_t shard, const ShardPosition& place);

  void hand_over(Fetched fetched);
  void note_fault(const Error& error);
  Value call(std::string_view operation, std::initializer_list<Field> request, Arena& arena);

  const aws::Client& client_;
  const Settings settings_;
  const std::string name_;  // also if the settings have an ARN
  const Waker* waker_;
  Reporter& reporter_;
  const Clock& clock_;
  Instant start_;
  // The state of what read() has returned. The creation time distinguishes a stream from an earlier one of
  // the same name.
  std::string read_stream_created_;
  std::map<uint32_t, ShardPosition> places_;
  std::string polled_stream_created_;  // the listing thread's

  struct Progress {
    Duration behind{0};
    Steady::time_point empty_at;  // when a call began that found nothing left
  };

  mutable std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  std::atomic<bool> closing_ = false;
  Polls polls_;
  uint64_t streams_replaced_ = 0;
  bool needs_listing_ = true;
  bool is_listing_failing_ = false;
  std::deque<Page> pages_;
  size_t queued_bytes_ = 0;
  size_t expected_bytes_ = 0;                               // of the calls under way
  std::optional<std::map<uint32_t, Progress>> unfinished_;  // once the shards are listed
  std::optional<Backlog> fault_;
  std::vector<std::thread> fetchers_;  // the listing thread adds to them
  std::thread lister_;
};

}  // namespace lagline::kinesis
