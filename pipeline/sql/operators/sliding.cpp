#include <deque>
#include <unordered_map>

#include "pipeline/sql/operators/accumulators.h"
#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {
namespace {

class Sliding final : public Operator {
 public:
  explicit Sliding(SlidingWindow window) : window_(std::move(window)) { note_reach(window_.extent.millis.value_or(0)); }

  void push(const Row& row, size_t /*port*/) override {
    expire(row.time);
    Partition& partition = partition_for(keys_.of(row, window_.key_columns));
    State& state = partition.second;
    if (window_.extent.rows && state.rows > *window_.extent.rows) remove_oldest(state);
    state.accumulators.add(row.time, [&](size_t i) { return row.values[window_.argument_columns[i]]; });
    ++state.rows;
    account_for(partition);
    if (window_.extent.millis) remember(row.time, partition);

    values_.assign(row.values.begin(), row.values.end());
    if (attempt(row, [&] { state.accumulators.append_results(values_, context().arena); })) emit({row.time, values_});
  }

  void advance(int64_t bound, size_t /*port*/) override {
    expire(bound);
    pass_on(bound);
  }

  bool rewind(int64_t millis) override {
    for (Arrival& arrival : in_order_) arrival.time = set_back(arrival.time, millis);
    return true;
  }

  [[nodiscard]] std::optional<int64_t> oldest_held() const override {
    return in_order_.empty() ? std::nullopt : std::optional(in_order_.front().time);
  }

 private:
  struct State {
    Accumulators accumulators;
    uint64_t rows = 0;
    size_t bytes = 0;
  };
  using Partitions = std::unordered_map<std::string, State>;
  using Partition = Partitions::value_type;
  struct Arrival {
    int64_t time;
    Partition* partition;
  };

  [[nodiscard]] bool slides() const { return window_.extent.millis || window_.extent.rows; }

  Partition& partition_for(std::string_view key) {
    if (const auto known = partitions_.find(key_.assign(key)); known != partitions_.end()) return *known;
    return *partitions_.emplace(key_, State{{window_.aggregates, slides()}}).first;
  }

  void remember(int64_t time, Partition& partition) {
    in_order_.push_back({time, &partition});
    hold(sizeof(Arrival));
  }

  static void remove_oldest(State& state) {
    state.accumulators.remove_oldest();
    --state.rows;
  }

  /// One queue serves all partitions, so those that have gone quiet are emptied and dropped without a search.
  void expire(int64_t now) {
    for (; !in_order_.empty() && in_order_.front().time + *window_.extent.millis < now; in_order_.pop_front()) {
      Partition& partition = *in_order_.front().partition;
      release(sizeof(Arrival));
      if (partition.second.rows > 1) {
        remove_oldest(partition.second);
        account_for(partition);
      } else {
        release(partition.second.bytes);
        partitions_.erase(partitions_.find(partition.first));
      }
    }
  }

  void account_for(Partition& partition) {
    const size_t bytes = kEntryOverhead + partition.first.size() + partition.second.accumulators.bytes();
    release(std::exchange(partition.second.bytes, bytes));
    hold(bytes);
  }

  void save_state(ByteWriter& out) const override {
    std::unordered_map<const Partition*, size_t> numbers;
    out.varint(partitions_.size());
    for (const Partition& partition : partitions_) {
      numbers.emplace(&partition, numbers.size());
      out.text(partition.first);
      out.varint(partition.second.rows);
      partition.second.accumulators.save(out);
    }
    out.varint(in_order_.size());
    int64_t previous = 0;
    for (const Arrival& arrival : in_order_) {
      out.signed_varint(arrival.time - std::exchange(previous, arrival.time));
      out.varint(numbers.at(arrival.partition));
    }
  }

  void restore_state(ByteReader& in) override {
    std::vector<Partition*> numbered(in.count());
    for (Partition*& partition : numbered) {
      partition = &partition_for(in.text());
      State& state = partition->second;
      state.rows = in.varint();
      state.accumulators.restore(in, window_.aggregates);
      if (slides() && !state.accumulators.can_remove(state.rows)) ByteReader::malformed();
      account_for(*partition);
    }
    if (partitions_.size() != numbered.size()) ByteReader::malformed();
    restore_arrivals(in, numbered);
  }

  void restore_arrivals(ByteReader& in, std::span<Partition* const> numbered) {
    std::vector<uint64_t> arrivals(numbered.size());
    int64_t time = 0;
    for (size_t left = in.count(); left > 0; --left) {
      time += in.signed_within(-kFarthestTime - time, kFarthestTime - time);
      const uint64_t number = in.varint();
      if (!window_.extent.millis || number >= numbered.size()) ByteReader::malformed();
      if (++arrivals[number] > numbered[number]->second.rows) ByteReader::malformed();
      remember(time, *numbered[number]);
    }
  }

  const SlidingWindow window_;
  Partitions partitions_;
  std::deque<Arrival> in_order_;
  KeyMaker keys_;
  std::string key_;
  std::vector<Value> values_;
};

}  // namespace

OperatorPtr make_sliding_window(SlidingWindow window) { return std::make_unique<Sliding>(std::move(window)); }

}  // namespace lagline::sql
