#include <algorithm>
#include <unordered_set>

#include "pipeline/sql/operators/periodic.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

class Distinct final : public Periodic {
 public:
  Distinct(Boundary boundary, std::vector<size_t> compared)
      : Periodic(std::move(boundary)), compared_(std::move(compared)) {}

 private:
  void gather(const Row& row) override {
    if (remember(keys_.of(row, compared_))) emit(row);
  }
  void close(int64_t /*stamp*/) override { seen_ = {}; }

  bool remember(std::string_view key) {
    const bool is_new = seen_.emplace(key).second;
    if (is_new) hold(kEntryOverhead + key.size());
    return is_new;
  }

  void save_gathered(ByteWriter& out) const override {
    out.varint(seen_.size());
    for (const std::string& key : seen_) out.text(key);
  }
  void restore_gathered(ByteReader& in) override {
    for (size_t left = in.count(); left > 0; --left) remember(in.text());
  }

  const std::vector<size_t> compared_;
  std::unordered_set<std::string> seen_;
  KeyMaker keys_;
};

class Sort final : public Periodic {
 public:
  Sort(RowTypes types, Boundary boundary, Sorting sorting)
      : Periodic(std::move(boundary)), types_(std::move(types)), sorting_(std::move(sorting)) {}

 private:
  void gather(const Row& row) override { hold(rows_.emplace_back(row).size()); }

  void close(int64_t stamp) override {
    Arena arena;
    std::vector<Row> sorted;
    for (const HeldRow& row : rows_) sorted.push_back(row.view(arena));
    std::ranges::stable_sort(sorted, [&](const Row& a, const Row& b) { return comes_before(a, b); });
    if (sorted.size() > sorting_.limit) sorted.resize(sorting_.limit);
    if (sorting_.append_rank) append_ranks(sorted, arena);
    if (sorting_.reverse_output) std::ranges::reverse(sorted);
    for (const Row& row : sorted) emit({stamp, row.values});
    rows_ = {};
  }

  [[nodiscard]] bool comes_before(const Row& a, const Row& b) const {
    for (const SortKey& key : sorting_.keys) {
      const Value& x = a.values[key.column];
      const Value& y = b.values[key.column];
      if (x.is_null() != y.is_null()) return x.is_null() == key.nulls_first;
      if (const int order = compare(x, y); order != 0) return (order < 0) != key.descending;
    }
    return false;
  }

  void append_ranks(std::span<Row> sorted, Arena& arena) const {
    int64_t rank = 1;
    for (size_t i = 0; i < sorted.size(); ++i) {
      if (i > 0 && comes_before(sorted[i - 1], sorted[i])) rank = static_cast<int64_t>(i) + 1;
      std::vector<Value> values(sorted[i].values.begin(), sorted[i].values.end());
      values.push_back(Value::integer(rank));
      sorted[i].values = arena.copy<Value>(values);
    }
  }

  void save_gathered(ByteWriter& out) const override {
    out.varint(rows_.size());
    for (const HeldRow& row : rows_) row.save(out);
  }
  void restore_gathered(ByteReader& in) override {
    for (size_t left = in.count(); left > 0; --left) hold(rows_.emplace_back(HeldRow::restore(in, types_)).size());
  }

  const RowTypes types_;
  const Sorting sorting_;
  std::vector<HeldRow> rows_;
};

}  // namespace

void Periodic::push(const Row& row, size_t /*port*/) {
  latest_ = row.time;
  move_to(row.time);
  if (!boundary_.watched.empty()) {
    if (const std::string_view key = keys_.of(row, boundary_.watched); key != watched_key_) {
      if (opened_at_) end_period(row.time);
      watched_key_ = key;
    }
  }
  if (!opened_at_) {
    opened_at_ = row.time;
    if (boundary_.end_of) end_ = boundary_.end_of(row.time);
    if (!boundary_.end_of) open_since_ = row.time;
  }
  gather(row);
}

void Periodic::advance(int64_t bound, size_t /*port*/) {
  if (bound != kEndOfTime) latest_ = std::max(latest_, bound);
  move_to(bound);
  pass_on(bound);
}

void Periodic::move_to(int64_t time) {
  if (time >= owed_since_ && owed_since_ < end_.closes_at && opened_at_ && *opened_at_ < owed_since_ &&
      boundary_.end_of) {
    end_period(owed_since_);
  }
  if (opened_at_ && time >= end_.closes_at) end_period(end_.closes_at == kEndOfTime ? latest_ : end_.stamp);
  if (time >= next_period_) enter_period(time);
  if (time >= owed_since_ && is_time(time)) open_since_ = std::max(open_since_, owed_since_);
}

void Periodic::enter_period(int64_t time) {
  if (time == kEndOfTime) open_since_ = INT64_MIN;
  if (!boundary_.end_of || !is_time(time)) return;
  open_since_ = time;
  next_period_ = boundary_.end_of(time).closes_at;
  if (length_ == 0 && is_time(next_period_)) length_ = boundary_.end_of(next_period_).closes_at - next_period_;
}

/// A period whose keys hold the old time cannot go on.
bool Periodic::rewind(int64_t millis) {
  if (opened_at_ && boundary_.end_of) end_period(latest_);
  if (opened_at_) opened_at_ = set_back(*opened_at_, millis);
  latest_ = set_back(latest_, millis);
  open_since_ = opened_at_.value_or(INT64_MIN);
  next_period_ = INT64_MIN;
  return true;
}

std::optional<int64_t> Periodic::deadline() const {
  return opened_at_ && end_.closes_at != kEndOfTime ? std::optional(end_.closes_at) : std::nullopt;
}

void Periodic::end_period(int64_t stamp) {
  note_reach(stamp - *opened_at_);
  // Where a change of value ends the period, the time does not tell which rows the old one had.
  const bool is_owed = *std::exchange(opened_at_, {}) >= owed_since_ && boundary_.end_of;
  pass_on(stamp);
  emit_results(is_owed, [&] { close(stamp); });
  release_all();
}

void Periodic::save_state(ByteWriter& out) const {
  for (const int64_t time : {opened_at_.value_or(kEndOfTime), end_.closes_at, end_.stamp, latest_})
    out.signed_varint(time);
  out.text(watched_key_);
  save_gathered(out);
}

void Periodic::restore_state(ByteReader& in) {
  if (const int64_t opened = restore_bound(in); is_time(opened)) opened_at_ = opened;
  end_.closes_at = restore_bound(in);
  end_.stamp = end_.closes_at == kEndOfTime ? in.signed_varint() : restore_time(in);
  latest_ = restore_time(in);
  watched_key_ = in.text();
  restore_gathered(in);
  enter_period(is_time(open_since_) ? open_since_ : opened_at_.value_or(INT64_MIN));
}

OperatorPtr make_distinct(Boundary boundary, std::vector<size_t> compared) {
  return std::make_unique<Distinct>(std::move(boundary), std::move(compared));
}

OperatorPtr make_sort(RowTypes types, Boundary boundary, Sorting sorting) {
  return std::make_unique<Sort>(std::move(types), std::move(boundary), std::move(sorting));
}

}  // namespace lagline::sql
