#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "pipeline/aws/client.h"
#include "pipeline/stream/stream.h"

namespace lagline::kinesis {

/// Polls every shard of a stream in turn, on a thread of its own, and a shard only once its parents have ended.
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
    std::vector<uint32_t> parents;
    std::string iterator;
    Steady::time_point due;
    int throttlings = 0;
    bool is_failing = false;
  };

  static std::map<uint32_t, ShardPosition> positions_in(std::string_view position);

  // On the polling thread.
  void run();
  void identify_stream();
  void list_shards();
  [[nodiscard]] bool is_ready(const Poll& poll) const;
  void try_to_fetch(uint32_t shard, Poll& poll);
  void fetch(uint32_t shard, Poll& poll);
  std::string iterator_for(uint32_t shard, const ShardPosition& place);
  void hand_over(Page page, Duration behind, Steady::time_point asked_at);
  void note_fault(const Error& error);
  Value call(std::string_view operation, std::initializer_list<Field> request, Arena& arena);

  const aws::Client& client_;
  const Settings settings_;
  const Waker* waker_;
  Reporter& reporter_;
  const Clock& clock_;
  Instant start_;
  // The state of what read() has returned. The creation time distinguishes a stream from an earlier one of
  // the same name.
  std::string read_stream_created_;
  std::map<uint32_t, ShardPosition> places_;
  // The polling thread's.
  std::string polled_stream_created_;
  std::map<uint32_t, Poll> polls_;
  bool needs_listing_ = true;

  struct Progress {
    Duration behind{0};
    Steady::time_point empty_at;  // when a call began that found nothing left
  };

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> closing_ = false;
  std::deque<Page> pages_;
  size_t queued_bytes_ = 0;
  std::optional<std::map<uint32_t, Progress>> unfinished_;  // once the shards are listed
  std::optional<Backlog> fault_;
  std::thread thread_;
};

}  // namespace lagline::kinesis
