#pragma once

#include "pipeline/sql/operators/operators.h"
#include "pipeline/sql/operators/window_operator.h"

namespace lagline::sql {

/// An operator that gathers rows for a period, and starts again when its Boundary ends that period.
class Periodic : public WindowOperator {
 public:
  explicit Periodic(Boundary boundary) : boundary_(std::move(boundary)) {}

  void push(const Row& row, size_t port) final;
  void advance(int64_t bound, size_t port) final;
  [[nodiscard]] std::optional<int64_t> deadline() const final;
  [[nodiscard]] std::optional<int64_t> oldest_held() const final { return opened_at_; }
  bool rewind(int64_t millis) final;
  [[nodiscard]] int64_t window_length() const final { return length_; }
  [[nodiscard]] std::optional<int64_t> end_of_window(int64_t time) const final {
    return boundary_.end_of ? std::optional(boundary_.end_of(time).closes_at) : std::nullopt;
  }

 protected:
  virtual void gather(const Row& row) = 0;
  /// Emits the period's results with that ROWTIME, and clears its state.
  virtual void close(int64_t stamp) = 0;
  virtual void save_gathered(ByteWriter& out) const = 0;
  virtual void restore_gathered(ByteReader& in) = 0;

 private:
  void move_to(int64_t time);
  void enter_period(int64_t time);
  void end_period(int64_t stamp);
  void save_state(ByteWriter& out) const final;
  void restore_state(ByteReader& in) final;

  const Boundary boundary_;
  std::optional<int64_t> opened_at_;
  Boundary::End end_{kEndOfTime, 0};
  int64_t next_period_ = INT64_MIN;  // when it starts, even if this one has no row
  int64_t length_ = 0;
  std::string watched_key_;
  int64_t latest_ = 0;
  KeyMaker keys_;
};

}  // namespace lagline::sql
