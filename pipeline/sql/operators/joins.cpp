#include <algorithm>
#include <list>
#include <unordered_map>

#include "pipeline/sql/operators/merge.h"
#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {
namespace {

/// What both joins do with a row and its partners, on top of `Base`.
template <class Base>
class JoinBase : public Base {
 public:
  template <class... Arguments>
  explicit JoinBase(Join join, const Arguments&... arguments) : Base(arguments...), join_(std::move(join)) {}

 protected:
  /// Nothing if a key is NULL, and so equal to nothing. Throws RowError.
  std::optional<std::string> key_of(const Row& row, size_t side) {
    values_.clear();
    for (const Expr& key : join_.sides[side].keys) values_.push_back(key(row, this->context()));
    if (std::ranges::any_of(values_, &Value::is_null)) return std::nullopt;
    return std::string(keys_.of(values_));
  }

  /// Emits the pair if it meets the condition, and says whether it did.
  bool try_pair(const Row& row, size_t side, const HeldRow& partner) {
    scratch_.clear();
    const Row other = partner.view(scratch_);
    const Row pair = joined(side, row, &other, row.time);
    bool matches = false;
    this->attempt(pair, [&] { matches = join_.condition.is_true(pair, this->context()); });
    if (matches) this->emit(pair);
    return matches;
  }

  void emit_alone(const Row& row, size_t side, int64_t time) {
    if (join_.sides[side].outer) this->emit(joined(side, row, nullptr, time));
  }

  const Join join_;

 private:
  Row joined(size_t side, const Row& row, const Row* other, int64_t time) {
    values_.clear();
    for (size_t each = 0; each < 2; ++each) {
      if (const Row* part = each == side ? &row : other) {
        values_.insert(values_.end(), part->values.begin(), part->values.end());
        values_.push_back(Value::integer(part->time));
      } else {
        values_.resize(values_.size() + join_.sides[each].types.size() + 1);
      }
    }
    return {time, values_};
  }

  std::vector<Value> values_;
  KeyMaker keys_;
  Arena scratch_;
};

class TableJoin final : public JoinBase<Operator> {
 public:
  TableJoin(Join join, size_t table_side, std::shared_ptr<const TableRows> table)
      : JoinBase(std::move(join)), side_(1 - table_side), table_(std::move(table)) {}

  [[nodiscard]] bool is_row_by_row() const override { return true; }

  void push(const Row& row, size_t /*port*/) override {
    if (!index_) build_index();
    std::optional<std::string> key;
    if (!attempt(row, [&] { key = key_of(row, side_); })) return;
    bool matched = false;
    if (const auto partners = key ? index_->find(*key) : index_->end(); partners != index_->end()) {
      for (const HeldRow* partner : partners->second) matched = try_pair(row, side_, *partner) || matched;
    }
    if (!matched) emit_alone(row, side_, row.time);
  }

 private:
  void build_index() {
    index_.emplace();
    Arena arena;
    for (const HeldRow& held : *table_) {
      arena.clear();
      const Row row = held.view(arena);
      attempt(row, [&] {
        if (const auto key = key_of(row, 1 - side_)) (*index_)[*key].push_back(&held);
      });
    }
  }

  const size_t side_;
  std::shared_ptr<const TableRows> table_;
  std::optional<std::unordered_map<std::string, std::vector<const HeldRow*>>> index_;
};

/// Each row is paired with those that the other side's window holds when it comes, and then joins its own side's.
/// So a pair is emitted once, at the later of its two times.
class StreamJoin final : public JoinBase<Merge> {
 public:
  explicit StreamJoin(const Join& join) : JoinBase(join, std::vector{join.sides[0].types, join.sides[1].types}) {
    for (const JoinSide& side : join_.sides) note_reach(side.extent.millis.value_or(0));
  }

  [[nodiscard]] bool is_row_by_row() const override { return false; }

  [[nodiscard]] std::optional<int64_t> deadline() const override {
    const int64_t first = std::min(last_moment(0), last_moment(1));
    return first != kEndOfTime && (join_.sides[0].outer || join_.sides[1].outer) ? std::optional(first + 1)
                                                                                 : std::nullopt;
  }

  [[nodiscard]] std::optional<int64_t> oldest_held() const override {
    std::optional<int64_t> oldest = Merge::oldest_held();
    for (size_t side = 0; side < 2; ++side) {
      if (last_moment(side) != kEndOfTime)
        oldest = std::min(oldest.value_or(kEndOfTime), windows_[side].rows.front().row.time);
    }
    return oldest;
  }

  bool rewind(int64_t millis) override {
    Merge::rewind(millis);
    for (Window& window : windows_) {
      for (Entry& entry : window.rows) entry.row.time = set_back(entry.row.time, millis);
    }
    latest_ = set_back(latest_, millis);
    return true;
  }

 private:
  struct Entry {
    HeldRow row;
    std::optional<std::string> key;
    bool matched = false;

    [[nodiscard]] size_t size() const { return kEntryOverhead + row.size() + (key ? 2 * key->size() : 0); }
  };
  struct Window {
    std::deque<Entry> rows;
    std::unordered_map<std::string, std::list<Entry*>> by_key;
  };

  void take(const Row& row, size_t side) override {
    expire_before(row.time);
    Entry entry{HeldRow(row)};
    if (!attempt(row, [&] { entry.key = key_of(row, side); })) return;
    const auto& others = windows_[1 - side].by_key;
    if (const auto partners = entry.key ? others.find(*entry.key) : others.end(); partners != others.end()) {
      for (Entry* partner : partners->second) {
        if (try_pair(row, side, partner->row)) entry.matched = partner->matched = true;
      }
    }
    keep(std::move(entry), side);
    const std::optional<uint64_t> most = join_.sides[side].extent.rows;
    if (most && windows_[side].rows.size() > *most + 1) drop_oldest(side, row.time);
  }

  void reach_time(int64_t bound) override {
    expire_before(bound);
    for (size_t side = 0; side < 2 && bound == kEndOfTime; ++side) {
      while (!windows_[side].rows.empty()) drop_oldest(side, latest_);
    }
    pass_on(bound);
  }

  /// The last time at which a side's oldest row is in its window.
  [[nodiscard]] int64_t last_moment(size_t side) const {
    const std::optional<int64_t> range = join_.sides[side].extent.millis;
    return range && !windows_[side].rows.empty() ? windows_[side].rows.front().row.time + *range : kEndOfTime;
  }

  void expire_before(int64_t time) {
    for (size_t side = 0; last_moment(side = last_moment(1) < last_moment(0) ? 1 : 0) < time;) {
      latest_ = last_moment(side);
      drop_oldest(side, latest_);
    }
    if (time != kEndOfTime) latest_ = time;
  }

  void keep(Entry entry, size_t side) {
    Entry& kept = windows_[side].rows.emplace_back(std::move(entry));
    if (kept.key) windows_[side].by_key[*kept.key].push_back(&kept);
    hold(kept.size());
  }

  void drop_oldest(size_t side, int64_t time) {
    Window& window = windows_[side];
    const Entry& entry = window.rows.front();
    if (!entry.matched && join_.sides[side].outer) {
      pass_on(time);
      emit_alone(entry.row.view(context().arena), side, time);
    }
    if (entry.key) {
      const auto same_key = window.by_key.find(*entry.key);
      same_key->second.pop_front();
      if (same_key->second.empty()) window.by_key.erase(same_key);
    }
    release(entry.size());
    window.rows.pop_front();
  }

  void save_state(ByteWriter& out) const override {
    Merge::save_state(out);
    out.signed_varint(latest_);
    for (const Window& window : windows_) {
      out.varint(window.rows.size());
      for (const Entry& entry : window.rows) {
        entry.row.save(out);
        out.varint(entry.matched ? 1 : 0);
        out.varint(entry.key ? 1 : 0);
        if (entry.key) out.text(*entry.key);
      }
    }
  }

  void restore_state(ByteReader& in) override {
    Merge::restore_state(in);
    latest_ = restore_time(in);
    for (size_t side = 0; side < 2; ++side) {
      for (size_t left = in.count(); left > 0; --left) {
        Entry entry{HeldRow::restore(in, join_.sides[side].types)};
        entry.matched = in.varint() != 0;
        if (in.varint() != 0) entry.key = in.text();
        keep(std::move(entry), side);
      }
    }
  }

  std::array<Window, 2> windows_;
  int64_t latest_ = 0;
};

}  // namespace

OperatorPtr make_stream_join(const Join& join) { return std::make_unique<StreamJoin>(join); }

OperatorPtr make_table_join(Join join, size_t table_side, std::shared_ptr<const TableRows> table) {
  return std::make_unique<TableJoin>(std::move(join), table_side, std::move(table));
}

}  // namespace lagline::sql
