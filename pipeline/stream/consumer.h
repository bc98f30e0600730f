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

  /// The start of the journal keys of a stream's consumers.
  static std::string key_prefix(std::string_view stream) { return fmt::format("consumer/{}/", stream); }
  [[nodiscard]] std::string key() const { return key_prefix(stream_name_) + name_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Stream& stream() const { return *stream_; }

  /// Without a position, reading starts as `start_from` says.
  void open(std::optional<std::string> position, FieldSelection fields, const Emitter& emitter);
  /// As StreamReader::read().
  bool read(Arena& arena, std::vector<StreamRecord>& records);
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
  Stream* stream_ = nullptr;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  std::unique_ptr<StreamReader> reader_;
  std::atomic<Instant> last_read_;
};

}  // namespace lagline
