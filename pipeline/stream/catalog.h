#pragma once

#include "pipeline/stream/embedded_stream.h"

namespace lagline {

/// All the embedded streams under a root_dir: those in the config, those of earlier configs, and those created through
/// the Kinesis API. Only one thread may use it.
class Catalog {
 public:
  /// The config's streams must be open. It opens the others.
  Catalog(Store& store, const Clock& clock, const std::vector<std::unique_ptr<Stream>>& configured);

  [[nodiscard]] const std::map<std::string, EmbeddedStream*, std::less<>>& streams() const { return streams_; }
  /// Whether the config has a remote stream of this name.
  [[nodiscard]] bool is_remote(std::string_view name) const { return remote_.contains(name); }

  struct Unconfigured {
    std::string sentence;
    bool has_unread = false;  // by a consumer in the last config that had this stream
  };
  /// One for each stream that was removed from the config and still holds records.
  [[nodiscard]] std::vector<Unconfigured> describe_unconfigured() const;

  /// The stream exists once the store has next committed. Throws Error.
  void create(const std::string& name, std::optional<uint32_t> shards);
  /// Deletes a stream that is not in the config. Throws Error.
  void erase(const std::string& name);

 private:
  struct OwnedStream {
    OwnedStream(const std::string& name, const Clock& clock)
        : reporter("stream:" + name, "stream", "embedded", clock) {}

    Reporter reporter;
    EmbeddedStream stream;
    ReaderOffset unread_from;  // retains the records that its last consumers had not read
  };

  /// The position of the slowest of its last consumers, or nothing if it had none.
  [[nodiscard]] std::optional<LogPosition> read_up_to(const std::string& name) const;

  Store& store_;
  const Clock& clock_;
  std::map<std::string, EmbeddedStream*, std::less<>> streams_;
  std::set<std::string, std::less<>> remote_;
  std::map<std::string, std::unique_ptr<OwnedStream>> owned_;
};

}  // namespace lagline
