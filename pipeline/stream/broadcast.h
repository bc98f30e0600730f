#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lagline {

/// Carries short messages between the daemons that share a stream under one consumer name. A message may be lost, or
/// come twice. No call waits.
class Broadcast {
 public:
  virtual ~Broadcast() = default;

  virtual void send(std::string_view message) = 0;
  /// What has come since the last call, this daemon's own messages included.
  virtual std::vector<std::string> receive() = 0;
  /// Of the shared stream; 0 while that is not known.
  [[nodiscard]] virtual size_t shard_count() const = 0;
  /// If messages cannot pass, a clause that can follow "because".
  [[nodiscard]] virtual std::optional<std::string> fault() const = 0;
};

}  // namespace lagline
