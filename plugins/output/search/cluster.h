#pragma once

#include <mutex>

#include "formats/value.h"
#include "pipeline/aws/signer.h"

namespace lagline::search {

/// One server's address, and how to log in there.
struct Node {
  std::string url;  // without credentials, or a slash at its end
  std::string authorization;
  std::vector<std::string> secrets;  // which no message may quote
  aws::Signer* signer = nullptr;

  /// The scheme, the host and the port, for messages.
  [[nodiscard]] std::string_view shown() const;
};

struct Reply {
  int64_t status = 0;
  std::string body;
  const Node* from = nullptr;

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
  /// Who answered what, as in "http://search:9200 answered 401: security_exception: ...".
  [[nodiscard]] std::string quote() const;
  /// The same for one item of a bulk reply.
  [[nodiscard]] std::string quote(int64_t item_status, const Value& error) const;
  /// Throws Error if the cluster is failing, and otherwise Refused.
  [[noreturn]] void raise() const;
};

/// The nodes of one cluster, which take turns. Any thread may use it.
class Cluster {
 public:
  /// What all the clusters of one output share.
  struct Transport {
    HttpClient* http = nullptr;
    const Clock* clock = nullptr;
    StringPairs headers;
    Duration resurrect_after{};
  };

  Cluster(std::vector<Node> nodes, const Transport& transport)
      : nodes_(std::move(nodes)), transport_(transport), down_until_(nodes_.size(), Duration::min()) {}

  /// Sends to the first node that works. Those that failed lately are tried last. Throws Error if none answers.
  Reply send(Chunk& chunk, std::string_view method, std::string_view path, std::string_view body = {},
             const StringPairs& headers = {{"Content-Type", "application/json"}});

  /// Whether documents need a _type, as they do up to Elasticsearch 6. `assumed_version` stands in if the cluster
  /// does not tell its own. Throws Error.
  bool needs_types(Chunk& chunk, std::optional<int64_t> assumed_version);

  /// Runs `prepare`, unless it has been run under this name.
  void prepare_once(const std::string& name, const std::function<void()>& prepare);

  /// Forgets what has been learnt and prepared, since the cluster may have been upgraded or replaced.
  void forget();

 private:
  std::vector<size_t> order_of_tries();
  Reply send_to(const Node& node, HttpClient::Request request) const;

  const std::vector<Node> nodes_;
  const Transport& transport_;

  std::mutex mutex_;
  size_t next_ = 0;
  std::vector<Duration> down_until_;  // in uptime, for each node
  std::optional<bool> needs_types_;
  std::set<std::string> prepared_;
};

}  // namespace lagline::search
