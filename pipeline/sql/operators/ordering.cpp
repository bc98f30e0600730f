#include <algorithm>
#include <map>

#include "pipeline/sql/operators/merge.h"
#include "pipeline/sql/operators/operators.h"
#include "pipeline/sql/operators/window_operator.h"

namespace lagline::sql {
namespace {

class Reordering final : public WindowOperator {
 public:
  Reordering(RowTypes types, size_t column, int64_t slack, bool by_bounds)
      : types_(std::move(types)), column_(column), slack_(slack), by_bounds_(by_bounds) {}

  void push(const Row& row, size_t /*port*/) override {
    const Value& time = row.values[column_];
    if (!by_bounds_ && !time.is_null()) rewind_future_times(released_, time.as_integer());
    const auto check = [&] {
      if (time.is_null()) fail_row(kNotNullError, "the time to order by is NULL");
      if (time.as_integer() < released_) fail_row(kRowtimeError, "the row is later than WITHIN allows");
    };
    if (!attempt(row, check)) return;
    hold(waiting_.emplace(time.as_integer(), HeldRow(row))->second.size());
    if (!by_bounds_) release_through(time.as_integer() - slack_);
  }

  void advance(int64_t bound, size_t /*port*/) override {
    if (bound == kEndOfTime) return release_through(bound);
    if (by_bounds_ && bound > INT64_MIN + slack_) release_through(bound - slack_);
  }

  [[nodiscard]] std::optional<int64_t> deadline() const override {
    return by_bounds_ && !waiting_.empty() ? std::optional(waiting_.begin()->first + slack_) : std::nullopt;
  }
  [[nodiscard]] std::optional<int64_t> oldest_held() const override {
    return waiting_.empty() ? std::nullopt : std::optional(waiting_.begin()->second.time - slack_);
  }

  bool rewind(int64_t /*millis*/) override {
    const int64_t newest = waiting_.empty() ? released_ : waiting_.rbegin()->first;
    // Event times that are not in the future were not affected by the wrong clock.
    if (!by_bounds_ && newest <= context().now) return false;
    release_through(newest);
    released_ = open_since_ = INT64_MIN;
    return true;
  }

  void end_replacing() override {
    if (owed_since_ != kEndOfTime) release_through(owed_since_ - 1);
    WindowOperator::end_replacing();
  }

 private:
  void release_through(int64_t time) {
    if (time < released_) return;
    released_ = time;
    open_since_ = is_time(time) ? time + 1 : INT64_MIN;
    while (!waiting_.empty() && waiting_.begin()->first <= time) {
      const auto entry = waiting_.extract(waiting_.begin());
      release(entry.mapped().size());
      pass_on(entry.key());
      emit_results(entry.key() >= owed_since_, [&] {
        emit({entry.key(), entry.mapped().view(context().arena).values});
      });
    }
    pass_on(time);
  }

  void save_state(ByteWriter& out) const override {
    out.signed_varint(released_);
    out.varint(waiting_.size());
    for (const auto& [time, row] : waiting_) {
      out.signed_varint(time);
      row.save(out);
    }
  }

  void restore_state(ByteReader& in) override {
    released_ = restore_bound(in);
    for (size_t left = in.count(); left > 0; --left) {
      const int64_t time = restore_time(in);
      hold(waiting_.emplace(time, HeldRow::restore(in, types_))->second.size());
    }
  }

  const RowTypes types_;
  const size_t column_;
  const int64_t slack_;
  const bool by_bounds_;
  std::multimap<int64_t, HeldRow> waiting_;
  int64_t released_ = INT64_MIN;
};

}  // namespace

Merge::Merge(const std::vector<RowTypes>& inputs) {
  for (const RowTypes& types : inputs) ports_.push_back({types});
}

void Merge::push(const Row& row, size_t port) {
  ports_[port].bound = row.time;
  const auto is_past = [&](const Port& each) { return each.waiting.empty() && each.bound >= row.time; };
  if (std::ranges::all_of(ports_, is_past)) return take(row, port);
  hold(ports_[port].waiting.emplace_back(row).size());
  release_ready();
}

void Merge::advance(int64_t bound, size_t port) {
  ports_[port].bound = std::max(ports_[port].bound, bound);
  release_ready();
}

void Merge::release_ready() {
  for (;;) {
    const int64_t time = earliest();
    const auto port = std::ranges::find_if(
        ports_, [&](const Port& each) { return !each.waiting.empty() && each.next_time() == time; });
    if (time != INT64_MIN) reach_time(time);
    if (port == ports_.end()) return;
    const HeldRow row = std::move(port->waiting.front());
    port->waiting.pop_front();
    release(row.size());
    take(row.view(context().arena), port - ports_.begin());
  }
}

/// The waiting rows go first, since every later one will look older.
bool Merge::rewind(int64_t millis) {
  int64_t newest = INT64_MIN;
  std::vector<int64_t> bounds;
  for (const Port& port : ports_) {
    bounds.push_back(set_back(port.bound, millis));
    if (!port.waiting.empty()) newest = std::max(newest, port.waiting.back().time);
  }
  for (size_t port = 0; port < ports_.size(); ++port) advance(newest, port);
  for (size_t port = 0; port < ports_.size(); ++port) ports_[port].bound = bounds[port];
  return true;
}

int64_t Merge::earliest() const {
  int64_t time = kEndOfTime;
  for (const Port& port : ports_) time = std::min(time, port.next_time());
  return time;
}

std::optional<int64_t> Merge::oldest_held() const {
  std::optional<int64_t> oldest;
  for (const Port& port : ports_) {
    if (!port.waiting.empty()) oldest = std::min(oldest.value_or(kEndOfTime), port.next_time());
  }
  return oldest;
}

void Merge::save_state(ByteWriter& out) const {
  for (const Port& port : ports_) {
    out.signed_varint(port.bound);
    out.varint(port.waiting.size());
    for (const HeldRow& row : port.waiting) row.save(out);
  }
}

void Merge::restore_state(ByteReader& in) {
  for (Port& port : ports_) {
    port.bound = restore_bound(in);
    for (size_t left = in.count(); left > 0; --left)
      hold(port.waiting.emplace_back(HeldRow::restore(in, port.types)).size());
  }
}

OperatorPtr make_merge(size_t inputs, const RowTypes& types) {
  return std::make_unique<Merge>(std::vector(inputs, types));
}

OperatorPtr make_reordering(RowTypes types, size_t column, int64_t slack, bool by_bounds) {
  return std::make_unique<Reordering>(std::move(types), column, slack, by_bounds);
}

}  // namespace lagline::sql
