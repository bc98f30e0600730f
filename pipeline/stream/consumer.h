#pragma once

#include "pipeline/context/state_claim.h"
#include "pipeline/plugin/source.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// A named reader of a stream, which resumes where it stopped. Every source that reads a stream includes one.
///
/// Its journal entry starts with its position. The owner may save more data after that.
class Consumer {
 public:
  static void describe(Schema<Consumer>& s);
  /// `identity` names the consumer if its plugin has no @id.
  /// `definition` helps to recognise it when both its tag and the names of its files are edited.
  void configure_as(const Setup& setup, std::string_view identity, std::string_view definition = {});
  /// Gives each of `consumers` that reads `stream` its saved position, even if its tag or @id has changed since. Call
  /// it before key() and open().
  static void assign_positions(Store& store, const Stream& stream, std::span<Consumer* const> consumers);

  /// Declares that arrival times are used to measure the latency of a hop.
  void measure_hops() { measures_hops_ = true; }
  /// Declares that a TransactionalWriter commits its position.
  void use_transactions() { is_transactional_ = true; }

  /// The prefix of the journal keys of a stream's consumers.
  static std::string key_prefix(std::string_view stream) { return fmt::format("consumer/{}/", stream); }
  [[nodiscard]] std::string key() const { return key_prefix(stream_->identity()) + claim_.stored_as; }
  [[nodiscard]] const std::string& name() const { return claim_.owner.name; }
  [[nodiscard]] const Stream& stream() const { return *stream_; }

  /// Without a position, reading starts as `start_from` says.
  void open(std::optional<std::string> position, FieldSelection fields, const Emitter& emitter);
  /// Opens a second reader, to read records again without moving the consumer.
  [[nodiscard]] std::unique_ptr<StreamReader> open_another_reader(std::string position, FieldSelection fields) const {
    return stream_->open_reader({name(), std::move(position), Instant::min(), std::move(fields), nullptr, reporter_});
  }
  /// As Stream::open_broadcast().
  [[nodiscard]] std::unique_ptr<Broadcast> open_broadcast(const Emitter& emitter) const;
  [[nodiscard]] StreamReader& reader() { return *reader_; }
  /// Reads as much as a query should take at one ROWTIME.
  void read_step(Arena& arena, std::vector<StreamRecord>& records);
  // These work as in StreamReader.
  bool read(Arena& arena, std::vector<StreamRecord>& records);
  bool await_more(const Emitter& emitter) {
    return reader_->await_more([&] { return emitter.stopping(); });
  }
  [[nodiscard]] bool is_failing() const { return reader_->fault().has_value(); }
  /// Acknowledges `position` once `transaction` is committed.
  void acknowledge(std::string position, Transaction& transaction);
  /// Releases what the reader holds, such as its group membership. After this, only the statistics may be read.
  void close() { reader_->close(); }
  [[nodiscard]] std::string position() const { return reader_->position(); }

  // Any thread may call these.
  /// The age of the oldest record that it has not read.
  [[nodiscard]] Duration lag() const;
  [[nodiscard]] std::vector<ShardLag> lag_by_shard() const { return reader_->lag(clock_->now()); }
  [[nodiscard]] uint64_t unread() const { return reader_->unread(); }
  /// Implements Source::backlog().
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const;

 private:
  std::string stream_name_;
  std::string start_from_;

  StateClaim claim_;
  std::optional<Instant> start_;  // nothing for "now"
  bool measures_hops_ = false;
  bool is_transactional_ = false;
  Stream* stream_ = nullptr;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  std::unique_ptr<StreamReader> reader_;
  std::atomic<Instant> last_read_;
};

/// A reader's backlog, without the time of its last read.
std::optional<Backlog> backlog_of(const StreamReader& reader, Instant now, const std::string& place);

}  // namespace lagline
