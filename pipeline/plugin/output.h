#pragma once

#include "pipeline/batch.h"
#include "pipeline/schema/schema.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

class BoundedQueue;
class BufferedOutput;
class DeliverySample;
class DeliveryStats;
class Store;

class Output : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Output;

  /// Called once, after the streams are open and before any source starts. Throws Error.
  virtual void open(Store& /*store*/) {}

  /// Encodes the batch and adds its delivery to `transaction`: a frame for a log, or an effect to run before the
  /// commit. It runs on several threads at once and in any order, so it must have no effect of its own. It may
  /// change the batch, which is freed when it returns.
  virtual void write(Batch& batch, Transaction& transaction) const = 0;

  /// Like write(), but where that would make the source wait for room, it takes nothing and returns false.
  virtual bool offer(Batch& batch, Transaction& transaction) const {
    write(batch, transaction);
    return true;
  }

  /// Adds the queues that a batch of `tag` would have to wait for, as far as the config tells.
  virtual void find_queues(const std::string& /*tag*/, std::vector<BoundedQueue*>& /*queues*/) const {}

  /// True if a commit does not yet deliver its records, so that it calls Reporter::count_out() itself.
  [[nodiscard]] virtual bool counts_its_deliveries() const { return false; }
  /// False if it only hands records on to other outputs.
  [[nodiscard]] virtual bool is_destination() const { return true; }
  /// Null unless it can send whole chunks.
  virtual BufferedOutput* as_buffered() { return nullptr; }
};

/// An output with its counters: what a <match> or a <store> hands batches to.
class OutputHandle {
 public:
  OutputHandle(std::unique_ptr<Output> output, Reporter& reporter, DeliveryStats& deliveries)
      : output_(std::move(output)), reporter_(reporter), deliveries_(deliveries) {}

  [[nodiscard]] Output& output() const { return *output_; }
  [[nodiscard]] Reporter& reporter() const { return reporter_; }

  /// Puts `other` in the output's place, and returns that. It must be kept, since other plugins may refer to it.
  std::unique_ptr<Output> exchange_output(std::unique_ptr<Output> other) {
    return std::exchange(output_, std::move(other));
  }

  /// As Output::write().
  void write(Batch& batch, Transaction& transaction) const;
  /// As Output::offer(). What it does not take is counted as dropped.
  bool offer(Batch& batch, Transaction& transaction) const;

 private:
  void show_to_taps(const Batch& batch) const;
  [[nodiscard]] DeliverySample sample_of(const Batch& batch) const;
  void count_at_commit(size_t count, DeliverySample sample, Transaction& transaction) const;

  std::unique_ptr<Output> output_;  // null only while a config with errors loads
  Reporter& reporter_;
  DeliveryStats& deliveries_;
};

/// A label's filters and outputs, for an output that emits records again.
class Routes {
 public:
  virtual ~Routes() = default;

  /// Takes the batch from the top of the list, within `transaction`. Its records count as passed on by `sender`, or
  /// as dropped by it if no output takes them or they keep going round.
  virtual void reroute(Batch& batch, Transaction& transaction, Reporter& sender) const = 0;
  /// Likewise for what `sender` has counted already, or what are no records of its own.
  virtual void take_uncounted(Batch& batch, Transaction& transaction, Reporter& sender) const = 0;
  /// As Output's.
  virtual void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const = 0;
};

}  // namespace lagline
