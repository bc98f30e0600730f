#pragma once

// All the shards of an embedded stream share one log, and each record names its shard. So a commit syncs one file
// however many shards there are, and a reader's position is one offset.
//
// A reshard takes effect between two transactions. Batches are encoded before their place in that order is known, so
// one that turns out to follow a reshard is encoded again. That is what keeps every record of a closed shard before
// any of its children's.

#include <atomic>
#include <mutex>

#include "pipeline/storage/log_reader.h"
#include "pipeline/storage/transaction.h"
#include "pipeline/stream/stream_frame.h"

namespace lagline {

/// Any thread may use it once it is open.
class EmbeddedStream : public Stream {
 public:
  struct Settings {
    std::string name;
    std::optional<uint32_t> shards;  // without it: as they are, or one
    Retention retention;
    bool has_quotas = false;
    bool is_in_config = true;
  };

  /// A record from outside.
  struct Put {
    std::string data;
    std::string_view key;
    HashKey hash;
  };

  static bool is_valid_name(std::string_view name);
  /// The streams under root_dir that were made through the Kinesis API.
  static std::vector<std::string> made_by_clients(const Store& store);
  static bool is_stored(const Store& store, const std::string& name);
  /// What a reader's position() means.
  static LogPosition decode_position(std::string_view position);

  void define(Settings settings, const Clock& clock, Reporter& reporter);

  [[nodiscard]] const std::string& name() const override { return settings_.name; }
  [[nodiscard]] Resuming resuming() const override { return Resuming::Exactly; }
  void open(Store& store) override;
  [[nodiscard]] std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) override;
  [[nodiscard]] std::string sequence_number(uint32_t shard, uint64_t index) const override;
  /// Nothing unless it is one of this shard's.
  [[nodiscard]] std::optional<uint64_t> index_of(std::string_view sequence_number, uint32_t shard) const;

  /// Adds the batch to `transaction`, as Output::write() does. Records with the same value at `partition_key` go to
  /// one shard; those without one spread evenly.
  void append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction);

  // The one thread that calls these must see each reshard committed before its next call.

  /// `on_stored` gets the first record's index, after the commit.
  void put(std::span<const Put> records, Transaction& transaction, std::function<void(uint64_t)> on_stored);
  /// Throws what `change` throws, and then adds nothing.
  void reshard(const std::function<void(ShardMap&, Cut)>& change, Transaction& transaction);
  void set_retention(Duration age, Transaction& transaction);
  /// Deletes it and its records. Nothing may use it afterwards. Throws Error.
  void erase(Store& store);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const SegmentedLog& log() const { return *log_; }
  [[nodiscard]] Instant created() const { return instant_from_millis(created_millis_); }
  /// As of the last commit.
  [[nodiscard]] std::shared_ptr<const ShardMap> shard_map() const;
  /// By shard: no record of it that has been written has this index or a higher one.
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
  int64_t created_millis_ = 0;
  bool made_by_config_ = true;
  std::atomic<uint64_t> spread_ = 0;  // deals out the records that have no key

  mutable std::mutex mutex_;
  std::shared_ptr<const ShardMap> routing_;  // as of the last transaction to have had its turn
  std::shared_ptr<const ShardMap> committed_;
  std::vector<uint64_t> shard_ends_;
};

}  // namespace lagline
