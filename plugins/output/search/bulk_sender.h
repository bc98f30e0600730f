#pragma once

#include <atomic>

#include "plugins/output/search/cluster.h"

namespace lagline::search {

struct BulkOptions {
  enum class Compression { None, BestSpeed, BestCompression, Default };

  std::string threshold;
  Compression compression = Compression::None;
  std::vector<std::string> record_faults;

  /// Of a request, before compression. A 413 lowers it.
  mutable std::atomic<size_t> size_limit = 0;
  /// Since a whole request was last refused, in any chunk.
  mutable std::atomic<bool> has_stored_since_refusal = false;

  static void describe(Schema<BulkOptions>& s);
  void configure(const Setup& setup);
};

/// The documents that are gathered for one address.
struct BulkRequest {
  struct Item {
    uint64_t place;  // in the chunk
    size_t start;
    size_t end;
    bool is_create;
  };

  std::shared_ptr<Cluster> cluster;
  std::string path;
  std::string body;
  std::vector<Item> items;
};

/// Gathers the documents of one try of a chunk into requests, sends them, and marks each record by its own result.
/// Sending throws Error.
class BulkSender {
 public:
  BulkSender(Chunk& chunk, const BulkOptions& options, Reporter& reporter)
      : chunk_(chunk),
        options_(options),
        reporter_(reporter),
        cluster_works_(chunk.were_others_accepted()),
        follows_a_store_(cluster_works_ && options.has_stored_since_refusal) {}

  /// `index` is empty unless it belongs in the URL. The request lasts as long as this does.
  BulkRequest& request_to(const std::shared_ptr<Cluster>& cluster, std::string_view index);

  /// Call it after appending a record's lines to the request's body. It sends what is gathered once that is enough.
  void add(BulkRequest& request, uint64_t place, bool is_create);
  /// Leaves a record for a later try, and lets the others go on.
  void postpone(std::string why) { postponed_ = std::move(why); }

  /// Sends the rest. Throws Postponed if any record is left.
  void finish();

 private:
  using Items = std::span<const BulkRequest::Item>;

  /// What the cluster was too busy for.
  struct Deferred {
    std::vector<BulkRequest::Item> items;
    int64_t status = 0;
    std::string why;
  };

  struct Refusal {
    uint64_t place;
    std::string why;
  };

  void flush();
  void send_until_settled(BulkRequest& request);
  void send(const BulkRequest& request, Items items, Deferred& deferred);
  Reply post(const BulkRequest& request, std::string_view lines);
  void read_results(const Reply& reply, Items items, Deferred& deferred);
  void note_stored(uint64_t place);
  /// Leaves the list empty.
  void set_aside(std::vector<Refusal>& refusals);

  Chunk& chunk_;
  const BulkOptions& options_;
  Reporter& reporter_;

  std::map<std::pair<const Cluster*, std::string>, BulkRequest> requests_;
  size_t gathered_bytes_ = 0;
  size_t gathered_items_ = 0;
  bool cluster_works_;
  bool follows_a_store_;  // of another chunk, and this try has stored nothing
  /// Perhaps not for a fault of their own. That the cluster has taken any other record settles it.
  std::vector<Refusal> unclear_;
  /// Requests of one document, refused whole since the last stored item. A proxy may have begun to refuse everything,
  /// so only a later success settles it.
  std::vector<Refusal> refused_requests_;
  std::optional<std::string> postponed_;
};

}  // namespace lagline::search
