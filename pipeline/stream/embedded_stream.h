#pragma once

// All the shards of an embedded stream share one log, and each record names its shard. So a commit syncs one file
// however many shards there are, and a reader's position is one offset.
//
// A reshard takes effect between two transactions. Batches are encoded before their commit order is known, so a
// batch that ends up after a reshard is encoded again. This keeps every record of a closed shard before those
// of its children.

#include <atomic>
#include <mutex>

#include "pipeline/storage/log_reader.h"
#include "pipeline/storage/log_space.h"
#include "pipeline/storage/transaction.h"
#include "pipeline/stream/stream_frame.h"

namespace lagline {

/// Any thread may use it once it is open.
class EmbeddedStream : public Stream {
 public:
  struct Settings {
    std::string name;
    std::optional<uint32_t> shards;  // if unset, an existing stream keeps its shards and a new one gets one
    Retention retention;
    bool has_quotas = false;
    bool is_in_config = true;
  };

  /// A record put through the Kinesis API.
  struct Put {
    std::string data;
    std::string_view key;
    HashKey hash;
  };

  static bool is_valid_name(std::string_view name);
  /// Decodes the result of a reader's position().
  static LogPosition decode_position(std::string_view position);

  void define(Settings settings, const Clock& clock, Reporter& reporter);

  [[nodiscard]] const std::string& name() const override { return settings_.name; }
  [[nodiscard]] Resuming resuming() const override { return Resuming::Exactly; }
  void open(Store& store) override;
  [[nodiscard]] BoundedQueue* queue() override { return &*space_; }
  [[nodiscard]] std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) override;
  [[nodiscard]] std::string sequence_number(uint32_t shard, uint64_t index) const override;
  /// The record index in a sequence number, or nothing if the number does not belong to this shard.
  [[nodiscard]] std::optional<uint64_t> index_of(std::string_view sequence_number, uint32_t shard) const;

  /// Adds the batch to `transaction`, as Output::write() does. Records with the same value at `partition_key` go to
  /// one shard; those without one spread evenly.
  void append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction);

  // Only one thread may call these, and it must wait for each reshard to commit before its next call.

  /// `on_stored` gets the first record's index, after the commit.
  void put(std::span<const Put> records, Transaction& transaction, std::function<void(uint64_t)> on_stored);
  /// Throws what `change` throws, and then adds nothing.
  void reshard(const std::function<void(ShardMap&, ReshardPoint)>& change, Transaction& transaction);
  void set_retention(Duration age, Transaction& transaction);
  /// Deletes it and its records. Nothing may use it afterwards. Throws Error.
  void erase(Store& store);

  /// `listener` is called on the committing thread whenever there are new records, for as long as the store is open.
  void on_records(std::function<void()> listener) { log_->on_publish(std::move(listener)); }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// True if it was in an earlier config but is not in this one.
  [[nodiscard]] bool has_left_config() const { return made_by_config_ && !settings_.is_in_config; }
  [[nodiscard]] const SegmentedLog& log() const { return *log_; }
  [[nodiscard]] Instant created() const { return instant_from_millis(created_millis_); }
  /// As of the last commit.
  [[nodiscard]] std::shared_ptr<const ShardMap> shard_map() const;
  /// For each shard, an index that is higher than that of every record written to it.
  [[nodiscard]] std::vector<uint64_t> shard_ends() const;

 private:
  struct Encoded {
    Frame frame;
    std::shared_ptr<const ShardMap> map;
    std::vector<bool> touched;  // by shard
  };

  void load(Store& store);
  void save(const ShardMap& map, Transaction& transaction) const;
  [[nodiscard]] std::string key() const;
  [[nodiscard]] std::shared_ptr<const ShardMap> routing() const;
  void encode_again(Encoded& encoded);
  void add(Encoded encoded, Transaction& transaction, std::function<void(uint64_t)> on_stored);

  Settings settings_;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  SegmentedLog* log_ = nullptr;
  std::optional<LogSpace> space_;
  int64_t created_millis_ = 0;
  bool made_by_config_ = true;
  std::atomic<uint64_t> spread_ = 0;  // spreads the records that have no key

  mutable std::mutex mutex_;
  std::shared_ptr<const ShardMap> routing_;  // as of the last transaction put in commit order
  std::shared_ptr<const ShardMap> committed_;
  std::vector<uint64_t> shard_ends_;
};

}  // namespace lagline
