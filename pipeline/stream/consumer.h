#pragma once

#include "pipeline/plugin/source.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// A named reader of a stream, which resumes where it stopped. Every source that reads a stream includes one.
///
/// Its journal entry starts with its position, and may go on with whatever its owner saves beside that.
class Consumer {
 public:
  static void describe(Schema<Consumer>& s);
  /// `identity` names the consumer if its plugin has no @id.
  void configure_as(const Setup& setup, std::string_view identity);

  /// Says that arrival times will be taken for the end of a hop.
  void measure_hops() { measures_hops_ = true; }

  /// The start of the journal keys of a stream's consumers.
  static std::string key_prefix(std::string_view stream) { return fmt::format("consumer/{}/", stream); }
  [[nodiscard]] std::string key() const { return key_prefix(stream_->identity()) + name_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Stream& stream() const { return *stream_; }

  /// Without a position, reading starts as `start_from` says.
  void open(std::optional<std::string> position, FieldSelection fields, const Emitter& emitter);
  // As StreamReader's.
  bool read(Arena& arena, std::vector<StreamRecord>& records);
  bool await_more(const Emitter& emitter) {
    return reader_->await_more([&] { return emitter.stopping(); });
  }
  [[nodiscard]] bool is_failing() const { return reader_->fault().has_value(); }
  /// Once `transaction` is committed.
  void acknowledge(std::string position, Transaction& transaction);
  /// Lets go of what the reader holds, such as its place in a group. Only the figures may be asked for afterwards.
  void close() { reader_->close(); }
  [[nodiscard]] std::string position() const { return reader_->position(); }

  // Any thread may call these.
  /// The age of the oldest record that it has not read.
  [[nodiscard]] Duration lag() const;
  [[nodiscard]] std::vector<ShardLag> lag_by_shard() const { return reader_->lag(clock_->now()); }
  [[nodiscard]] uint64_t unread() const { return reader_->unread(); }
  /// As Source::backlog().
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const;

 private:
  std::string stream_name_;
  std::string start_from_;

  std::string name_;
  std::optional<Instant> start_;  // nothing for "now"
  bool measures_hops_ = false;
  Stream* stream_ = nullptr;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  std::unique_ptr<StreamReader> reader_;
  std::atomic<Instant> last_read_;
};

/// What waits for a reader, apart from when it last read.
std::optional<Backlog> backlog_of(const StreamReader& reader, Instant now, const std::string& place);

}  // namespace lagline
