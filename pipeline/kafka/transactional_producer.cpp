#include "pipeline/kafka/transactional_producer.h"

#include <librdkafka/rdkafka.h>

#include <condition_variable>
#include <random>

#include "formats/text.h"
#include "pipeline/os/waker.h"

namespace lagline::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCommitInterval = 100ms;
constexpr Duration kTransactionRetryInterval = 1s;
constexpr Duration kLongestInitialization = 10s;
/// For calls that cannot be cancelled or safely resumed, so a stop may have to wait this long.
constexpr int kTransactionCallMs = 5000;
constexpr int kSliceMs = 200;

using CallError = std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)>;

void check_call(rd_kafka_error_t* result) {
  if (const CallError error{result, rd_kafka_error_destroy}) throw Error(rd_kafka_error_string(error.get()));
}

void check_not_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error("lagline is stopping");
}

}  // namespace

TransactionalProducer::TransactionalProducer(Properties properties, GroupReader& reader, Encode encode,
                                             Reporter& reporter, const Clock& clock, const Waker& waker)
    : properties_(std::move(properties)),
      reader_(reader),
      encode_(std::move(encode)),
      reporter_(reporter),
      clock_(clock),
      waker_(waker) {
  // The group fences old members, so the id need only differ from that of every other producer.
  std::random_device random;
  properties_["transactional.id"] = fmt::format("lagline-{}-{:08x}{:08x}", reader.group(), random(), random());
  // rd_kafka_send_offsets_to_transaction() waits for socket.timeout.ms, whatever timeout it is given.
  properties_.insert({{"transaction.timeout.ms", "30000"}, {"socket.timeout.ms", std::to_string(kTransactionCallMs)}});
  make_client();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void TransactionalProducer::add(StagedRows rows) {
  bytes_ += rows.batch.arena().bytes_held();
  const std::lock_guard lock(mutex_);
  unsealed_.push_back(std::move(rows));
}

void TransactionalProducer::seal(std::string position) {
  const std::lock_guard lock(mutex_);
  if (!next_) next_ = Sealed{.since = clock_.now()};
  std::ranges::move(std::exchange(unsealed_, {}), std::back_inserter(next_->rows));
  next_->position = std::move(position);
}

void TransactionalProducer::restart() {
  const std::lock_guard lock(mutex_);
  settle(std::exchange(unsealed_, {}), Outcome::RolledBack);
  if (next_) settle(std::exchange(next_, {})->rows, Outcome::RolledBack);
  reader_.restart();
}

void TransactionalProducer::close() {
  thread_ = {};
  client_.reset();
  const std::lock_guard lock(mutex_);
  settle(std::exchange(unsealed_, {}), Outcome::RolledBack);
  for (std::optional<Sealed>* sealed : {&current_, &next_}) {
    if (*sealed) settle(std::exchange(*sealed, {})->rows, Outcome::RolledBack);
  }
}

void TransactionalProducer::settle(const Rows& rows, Outcome outcome) {
  for (const StagedRows& each : rows) {
    bytes_ -= each.batch.arena().bytes_held();
    if (outcome == Outcome::RolledBack) {
      each.output->count_dropped("rolled_back", each.batch.records.size());
      continue;
    }
    each.output->count_out(each.batch.records.size());
    each.stream->count_written(each.batch.records.size());
    DeliverySample sample = each.deliveries->begin_sample();
    sample.add(each.batch);
    each.deliveries->note_delivery(sample);
  }
}

std::optional<Backlog> TransactionalProducer::backlog() const {
  const std::lock_guard lock(mutex_);
  std::optional<Backlog> waiting = fault_;
  for (const std::optional<Sealed>* sealed : {&current_, &next_}) {
    if (!*sealed) continue;
    if (!waiting) waiting = Backlog{.since = (*sealed)->since};
    waiting->since = std::min(waiting->since, (*sealed)->since);
    for (const StagedRows& each : (*sealed)->rows) waiting->records += each.batch.records.size();
  }
  if (waiting) waiting->last_left = last_commit_;
  return waiting;
}

void TransactionalProducer::run(const std::stop_token& stop) {
  std::condition_variable_any sleep;
  while (!stop.stop_requested()) {
    Duration pause = kCommitInterval;
    try {
      if (!is_initialized_) initialize(stop);
      rd_kafka_poll(client_->handle(), 0);
      const std::optional<Outcome> outcome = take_sealed() ? std::optional(commit(stop)) : std::nullopt;
      const std::lock_guard lock(mutex_);
      fault_.reset();
      if (outcome == Outcome::Committed) last_commit_ = clock_.now();
      if (outcome) settle(std::exchange(current_, {})->rows, *outcome);
      if (outcome) waker_.wake();
    } catch (const Error& error) {
      if (!stop.stop_requested()) note_failure(error.what());
      is_initialized_ = false;
      client_.reset();
      pause = kTransactionRetryInterval;
    }
    std::unique_lock lock(mutex_);
    sleep.wait_for(lock, stop, pause, [] { return false; });
  }
}

void TransactionalProducer::note_failure(std::string_view why) {
  const std::string text = fmt::format("a Kafka transaction fails ({})", printable(why, 500));
  reporter_.count_event("transaction_failed", 1, [&] { return text + "; trying again"; });
  const std::lock_guard lock(mutex_);
  fault_ = Backlog{.since = fault_ ? fault_->since : clock_.now(), .why = text, .failing = true};
}

void TransactionalProducer::make_client() {
  client_.emplace(Client::Kind::Producer, properties_, reporter_, clock_, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
      int& first = static_cast<TransactionalProducer*>(static_cast<Client*>(client)->owner)->delivery_error_;
      if (first == RD_KAFKA_RESP_ERR_NO_ERROR) first = message->err;
    });
  });
  client_->owner = this;
}

void TransactionalProducer::initialize(const std::stop_token& stop) {
  if (!client_) make_client();
  const auto deadline = std::chrono::steady_clock::now() + kLongestInitialization;
  while (const CallError error{rd_kafka_init_transactions(client_->handle(), kSliceMs), rd_kafka_error_destroy}) {
    check_not_stopped(stop);
    rd_kafka_poll(client_->handle(), 0);
    if (rd_kafka_error_is_retriable(error.get()) != 0 && std::chrono::steady_clock::now() < deadline) continue;
    const std::optional<Backlog> trouble = client_->trouble();
    const bool is_unexplained = rd_kafka_error_code(error.get()) == RD_KAFKA_RESP_ERR__TIMED_OUT;
    fail("cannot start as {}: {}", properties_.at("transactional.id"),
         !is_unexplained ? rd_kafka_error_string(error.get())
         : trouble       ? trouble->why
                         : "no transaction coordinator answers");
  }
  is_initialized_ = true;
}

bool TransactionalProducer::take_sealed() {
  const std::lock_guard lock(mutex_);
  if (current_ || !next_) return current_.has_value();
  // There is none from a revocation until restart(), which drops what was read before.
  membership_ = reader_.membership();
  if (!membership_) return false;
  current_ = std::exchange(next_, {});
  may_have_committed_ = false;
  return true;
}

TransactionalProducer::Outcome TransactionalProducer::commit(const std::stop_token& stop) {
  const Offsets offsets = decode_position(current_->position);
  if (may_have_committed_ && is_committed(offsets)) return Outcome::Committed;
  may_have_committed_ = false;
  if (membership_ != reader_.membership()) return Outcome::RolledBack;
  rd_kafka_t* handle = client_->handle();
  check_call(rd_kafka_begin_transaction(handle));
  send_rows(stop);
  check_call(
      rd_kafka_send_offsets_to_transaction(handle, list_of(offsets).get(), membership_.get(), kTransactionCallMs));
  may_have_committed_ = true;
  check_call(rd_kafka_commit_transaction(handle, kTransactionCallMs));
  return Outcome::Committed;
}

/// Rows come only of new records, so a transaction with rows always changes an offset.
bool TransactionalProducer::is_committed(const Offsets& offsets) const {
  const Result<Commits> commits = fetch_commits(reader_.client(), offsets, 1ms * kTransactionCallMs);
  if (!commits) fail("cannot tell whether the last one was committed: {}", commits.reason());
  return std::ranges::all_of(offsets, [&](const auto& each) { return commits->at(each.first).offset == each.second; });
}

void TransactionalProducer::send_rows(const std::stop_token& stop) {
  delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  const auto check = [&](int code) {
    if (delivery_error_ != RD_KAFKA_RESP_ERR_NO_ERROR) code = delivery_error_;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
      fail("cannot write a row: {}", rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(code)));
  };
  const auto flush_some = [&] {
    const bool is_done = rd_kafka_flush(client_->handle(), kSliceMs) == RD_KAFKA_RESP_ERR_NO_ERROR;
    check(RD_KAFKA_RESP_ERR_NO_ERROR);
    check_not_stopped(stop);
    if (const std::optional<std::string> fatal = client_->fatal_error()) throw Error(*fatal);
    return is_done;
  };
  for (const StagedRows& rows : current_->rows) {
    encode_(rows, [&](const ProducerRecord& message) {
      int code = 0;
      while ((code = enqueue(*client_, message, RD_KAFKA_PARTITION_UA, nullptr)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        flush_some();
      check(code);
    });
  }
  // It ends at the latest when the messages time out, with the transaction.
  while (!flush_some()) {
  }
}

}  // namespace lagline::kafka
