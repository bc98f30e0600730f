#pragma once

#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {

/// An operator that gathers rows for a period, and starts afresh when its Boundary ends that period.
class Periodic : public Operator {
 public:
  explicit Periodic(Boundary boundary) : boundary_(std::move(boundary)) {}

  void push(const Row& row, size_t port) final;
  void advance(int64_t bound, size_t port) final;
  [[nodiscard]] std::optional<int64_t> deadline() const final;
  [[nodiscard]] std::optional<int64_t> oldest_held() const final { return opened_at_; }

 protected:
  virtual void gather(const Row& row) = 0;
  /// Emits what the period has come to, with that ROWTIME, and forgets it.
  virtual void close(int64_t stamp) = 0;
  virtual void save_gathered(ByteWriter& out) const = 0;
  virtual void restore_gathered(ByteReader& in) = 0;

 private:
  void end_period(int64_t stamp);
  void save_state(ByteWriter& out) const final;
  void restore_state(ByteReader& in) final;

  const Boundary boundary_;
  std::optional<int64_t> opened_at_;
  Boundary::End end_{kEndOfTime, 0};
  std::string watched_key_;
  int64_t latest_ = 0;
  KeyMaker keys_;
};

}  // namespace lagline::sql
