#pragma once

#include <deque>

#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {

/// Puts the rows of several inputs into ROWTIME order. A row waits until every other input has reached its time.
class Merge : public Operator {
 public:
  explicit Merge(const std::vector<RowTypes>& inputs);

  void push(const Row& row, size_t port) final;
  void advance(int64_t bound, size_t port) final;
  [[nodiscard]] std::optional<int64_t> oldest_held() const override;
  bool rewind(int64_t millis) override;
  [[nodiscard]] bool is_row_by_row() const override { return true; }

  [[nodiscard]] const std::deque<HeldRow>& waiting_at(size_t port) const { return ports_[port].waiting; }
  [[nodiscard]] int64_t bound_at(size_t port) const { return ports_[port].bound; }

 protected:
  /// The rows and bounds of all inputs, in order.
  virtual void take(const Row& row, size_t /*port*/) { emit(row); }
  virtual void reach_time(int64_t bound) { pass_on(bound); }

  void save_state(ByteWriter& out) const override;
  void restore_state(ByteReader& in) override;

 private:
  struct Port {
    RowTypes types;
    std::deque<HeldRow> waiting;
    int64_t bound = INT64_MIN;

    [[nodiscard]] int64_t next_time() const { return waiting.empty() ? bound : waiting.front().time; }
  };

  [[nodiscard]] int64_t earliest() const;
  void release_ready();

  std::vector<Port> ports_;
};

}  // namespace lagline::sql
