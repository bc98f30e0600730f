// Tumbling and stagger windows. Both keep their groups in the order in which they opened; a tumbling window closes
// them all at once, and a stagger window one by one from the front.
#include <deque>
#include <unordered_map>

#include "formats/packed.h"
#include "pipeline/sql/operators/accumulators.h"
#include "pipeline/sql/operators/periodic.h"
#include "pipeline/storage/frame.h"

namespace lagline::sql {
namespace {

/// Keeps a window's groups. `Base` does the rest of the window's work.
template <class Base>
class Grouped : public Base {
 public:
  template <class... Arguments>
  explicit Grouped(Grouping grouping, Arguments... arguments)
      : Base(std::move(arguments)...), grouping_(std::move(grouping)) {}

 protected:
  struct Group {
    std::string key;
    int64_t opened_at;
    Accumulators accumulators;
    size_t bytes = 0;
    // Of a stagger window.
    std::optional<uint64_t> first_record;
    bool is_repeat = false;
  };

  [[nodiscard]] std::optional<int64_t> first_opened() const {
    return groups_.empty() ? std::nullopt : std::optional(groups_.front().opened_at);
  }

  [[nodiscard]] std::span<const Value> key_values_of(const Row& row) const {
    return row.values.first(grouping_.keys.size());
  }
  std::string_view key_of(const Row& row) { return keys_.of(key_values_of(row)); }

  Group* find_group(std::string_view key) {
    const auto known = by_key_.find(key);
    return known != by_key_.end() ? known->second : nullptr;
  }

  Group& open_group(std::string_view key, int64_t time) {
    Group& group = groups_.emplace_back(Group{std::string(key), time, {grouping_.aggregates, false}});
    by_key_.emplace(group.key, &group);
    return group;
  }

  /// Later rows with the same key go to a new group.
  void seal(const Group& group) {
    const auto known = by_key_.find(group.key);
    if (known != by_key_.end() && known->second == &group) by_key_.erase(known);
  }

  void add_to(Group& group, const Row& row) {
    const std::span<const Value> arguments = row.values.subspan(grouping_.keys.size());
    group.accumulators.add(row.time, [arguments](size_t i) -> const Value& { return arguments[i]; });
    account_for(group);
  }

  void emit_group(const Group& group, int64_t stamp) {
    unpack_key(group.key);
    const Row keys{stamp, scratch_.copy<Value>(values_)};
    if (this->attempt(keys, [&] { group.accumulators.append_results(values_, scratch_); }))
      this->emit({stamp, values_});
  }

  void close_first_group(int64_t stamp) {
    emit_group(groups_.front(), stamp);
    this->release(groups_.front().bytes);
    seal(groups_.front());
    groups_.pop_front();
  }

  void save_groups(ByteWriter& out) const {
    out.varint(std::ranges::count(groups_, false, &Group::is_repeat));
    for (const Group& group : groups_) {
      if (group.is_repeat) continue;
      out.text(group.key);
      out.signed_varint(group.opened_at);
      group.accumulators.save(out);
    }
  }

  void restore_groups(ByteReader& in) {
    for (size_t left = in.count(); left > 0; --left) {
      const std::string_view key = in.text();
      unpack_key(key);
      if (!are_of_types(values_, grouping_.keys) || by_key_.contains(key)) ByteReader::malformed();
      Group& group = open_group(key, restore_time(in));
      group.accumulators.restore(in, grouping_.aggregates);
      account_for(group);
    }
  }

  std::deque<Group> groups_;

 private:
  void unpack_key(std::string_view key) {
    scratch_.clear();
    values_.clear();
    for (ByteReader in(key); !in.at_end();) values_.push_back(unpack(in, scratch_));
  }

  void account_for(Group& group) {
    const size_t bytes = kEntryOverhead + group.key.size() + group.accumulators.bytes();
    if (bytes == group.bytes) return;
    this->release(std::exchange(group.bytes, bytes));
    this->hold(bytes);
  }

  const Grouping grouping_;
  std::unordered_map<std::string_view, Group*> by_key_;
  KeyMaker keys_;
  std::vector<Value> values_;
  Arena scratch_;
};

class Tumbling final : public Grouped<Periodic> {
 public:
  using Grouped::Grouped;

 private:
  void gather(const Row& row) override {
    if (latest_ == nullptr || !has_latest_key(row)) {
      const std::string_view key = key_of(row);
      Group* known = find_group(key);
      latest_ = known != nullptr ? known : &open_group(key, row.time);
      const std::span<const Value> values = key_values_of(row);
      if (!std::ranges::all_of(values, &Value::is_integer)) return add_to(*std::exchange(latest_, nullptr), row);
      latest_key_.assign(values.begin(), values.end());
    }
    add_to(*latest_, row);
  }
  [[nodiscard]] bool has_latest_key(const Row& row) const {
    const auto is_same = [](const Value& a, const Value& b) {
      return b.is_integer() && a.as_integer() == b.as_integer();
    };
    return std::equal(latest_key_.begin(), latest_key_.end(), row.values.begin(), is_same);
  }
  void close(int64_t stamp) override {
    latest_ = nullptr;
    while (first_opened()) close_first_group(stamp);
  }
  void save_gathered(ByteWriter& out) const override { save_groups(out); }
  void restore_gathered(ByteReader& in) override { restore_groups(in); }

  // If the key is only a time, or other numbers, most rows are in the group of the row before.
  Group* latest_ = nullptr;
  std::vector<Value> latest_key_;
};

class Stagger final : public Grouped<WindowOperator> {
 public:
  Stagger(Grouping grouping, int64_t range) : Grouped(std::move(grouping)), range_(range) { note_reach(range); }

  void push(const Row& row, size_t /*port*/) override {
    close_through(row.time);
    const std::string_view key = key_of(row);
    const auto [is_repeat, start] = old_groups_ ? place_among_old_groups(key, row) : std::pair(false, row.time);
    Group* group = find_group(key);
    if (group == nullptr || group->is_repeat != is_repeat) {
      if (group != nullptr) seal(*group);
      group = &open_group(key, start);
      group->first_record = runtime().record_order;
      group->is_repeat = is_repeat;
    }
    add_to(*group, row);
  }
  void advance(int64_t bound, size_t /*port*/) override {
    close_through(bound);
    pass_on(bound);
  }

  [[nodiscard]] std::optional<int64_t> deadline() const override {
    return first_opened() ? std::optional(*first_opened() + range_) : std::nullopt;
  }
  [[nodiscard]] std::optional<int64_t> oldest_held() const override { return first_opened(); }

  bool rewind(int64_t millis) override {
    for (Group& group : groups_) group.opened_at = set_back(group.opened_at, millis);
    open_since_ = set_back(open_since_, millis);
    return true;
  }

  void save_open_groups(ByteWriter& out) const override {
    for (const Group& group : groups_) {
      if (group.is_repeat) continue;
      out.fixed(checksum(group.key));
      out.signed_varint(group.opened_at);
      out.varint(group.first_record ? *group.first_record + 1 : 0);
    }
  }

  void replace(const SavedWindow& old) override {
    WindowOperator::replace(old);
    // A restored one already has the old one's groups.
    if (is_restored_ || owed_since_ == kEndOfTime) return;
    old_groups_.emplace();
    for (ByteReader in(old.groups); !in.at_end();) old_groups_->insert(read_open_group(in));
  }

  void end_replacing() override {
    for (const Group& group : groups_) {
      if (group.is_repeat) emit_group(group, latest_);
    }
    if (std::exchange(old_groups_, {})) open_since_ = std::max(open_since_, owed_since_);
    WindowOperator::end_replacing();
  }

 private:
  struct Start {
    int64_t time;
    std::optional<uint64_t> record;
  };

  static std::pair<uint64_t, Start> read_open_group(ByteReader& in) {
    const auto key = in.fixed<uint64_t>();
    const int64_t time = restore_time(in);
    const uint64_t record = in.varint();
    return {key, {time, record > 0 ? std::optional(record - 1) : std::nullopt}};
  }

  void restore_open_groups(ByteReader in) override {
    is_restored_ = true;
    for (Group& group : groups_) group.first_record = read_open_group(in).second.record;
  }

  /// Whether the row is in a group that the old window has closed; and when its group starts, if the row opens one.
  /// A record that is read again gets only roughly its first time, so its order decides where that is known.
  [[nodiscard]] std::pair<bool, int64_t> place_among_old_groups(std::string_view key, const Row& row) const {
    const auto old = old_groups_->find(checksum(key));
    if (old == old_groups_->end()) return {row.time < owed_since_, row.time};
    const Start& start = old->second;
    const std::optional<uint64_t> record = runtime().record_order;
    const bool is_earlier = record && start.record ? *record < *start.record : row.time < start.time;
    return {is_earlier, is_earlier ? row.time : std::max(row.time, start.time)};
  }

  void close_through(int64_t time) {
    for (auto end = deadline(); end && *end <= time; end = deadline()) {
      pass_on(*end);
      const Group& group = groups_.front();
      if (!group.is_repeat) open_since_ = std::max(open_since_, *end);
      emit_results(old_groups_ ? !group.is_repeat : group.opened_at >= owed_since_, [&] { close_first_group(*end); });
    }
    if (!is_time(time)) return;
    latest_ = time;
    open_since_ = std::max(open_since_, is_time(open_since_) ? time - range_ : time);
  }

  void save_state(ByteWriter& out) const override { save_groups(out); }
  void restore_state(ByteReader& in) override { restore_groups(in); }

  const int64_t range_;
  int64_t latest_ = 0;
  bool is_restored_ = false;
  std::optional<std::unordered_map<uint64_t, Start>> old_groups_;  // by their keys' checksums
};

}  // namespace

OperatorPtr make_tumbling_window(Boundary boundary, Grouping grouping) {
  return std::make_unique<Tumbling>(std::move(grouping), std::move(boundary));
}

OperatorPtr make_stagger_window(int64_t range, Grouping grouping) {
  return std::make_unique<Stagger>(std::move(grouping), range);
}

}  // namespace lagline::sql
