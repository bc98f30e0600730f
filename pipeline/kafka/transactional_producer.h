#pragma once

#include "pipeline/kafka/group_reader.h"
#include "pipeline/kafka/producer.h"
#include "pipeline/stream/transactional_writer.h"

namespace lagline::kafka {

/// Commits rows together with a consumer group's offsets, in Kafka's transactions.
///
/// The offsets go with the group's generation in which they were read, so a member that has lost its partitions cannot
/// commit. After any failure it makes a new client with the same transactional.id. Kafka then settles the old
/// transaction, and the group's offsets show whether that was committed.
class TransactionalProducer final : public TransactionalWriter {
 public:
  using Encode = std::function<void(const StagedRows&, const Producer::Produce&)>;

  /// Throws Error.
  TransactionalProducer(Properties properties, GroupReader& reader, Encode encode, Reporter& reporter,
                        const Clock& clock, const Waker& waker);

  void add(StagedRows rows) override;
  void seal(std::string position) override;
  [[nodiscard]] bool must_restart() const override { return reader_.must_restart(); }
  void restart() override;
  void close() override;
  [[nodiscard]] size_t bytes() const override { return bytes_; }
  [[nodiscard]] std::optional<Backlog> backlog() const override;

 private:
  using Rows = std::vector<StagedRows>;
  /// What one transaction is to hold.
  struct Sealed {
    Rows rows;
    std::string position;
    Instant since;
  };
  enum class Outcome { Committed, RolledBack };

  // On its own thread.
  void run(const std::stop_token& stop);
  void make_client();
  void initialize(const std::stop_token& stop);
  bool take_sealed();
  Outcome commit(const std::stop_token& stop);
  [[nodiscard]] bool is_committed(const Offsets& offsets) const;
  void send_rows(const std::stop_token& stop);
  void note_failure(std::string_view why);

  /// With the mutex held.
  void settle(const Rows& rows, Outcome outcome);

  Properties properties_;
  GroupReader& reader_;
  const Encode encode_;
  Reporter& reporter_;
  const Clock& clock_;
  const Waker& waker_;
  std::atomic<size_t> bytes_ = 0;

  mutable std::mutex mutex_;
  Rows unsealed_;
  std::optional<Sealed> next_;
  std::optional<Sealed> current_;  // only the thread changes it
  std::optional<Backlog> fault_;
  Instant last_commit_;

  // The thread's own.
  GroupReader::Membership membership_;  // in which current_ was read
  bool may_have_committed_ = false;
  int delivery_error_ = 0;  // librdkafka's code
  bool is_initialized_ = false;
  std::optional<Client> client_;
  std::jthread thread_;
};

}  // namespace lagline::kafka
