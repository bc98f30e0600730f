// Tumbling and stagger windows. Both keep their groups in the order in which they opened; a tumbling window closes
// them all at once, and a stagger window one by one from the front.
#include <deque>
#include <unordered_map>

#include "formats/packed.h"
#include "pipeline/sql/operators/accumulators.h"
#include "pipeline/sql/operators/periodic.h"

namespace lagline::sql {
namespace {

/// The groups of a window whose other business is `Base`'s.
template <class Base>
class Grouped : public Base {
 public:
  template <class... Arguments>
  explicit Grouped(Grouping grouping, Arguments... arguments)
      : Base(std::move(arguments)...), grouping_(std::move(grouping)) {}

 protected:
  [[nodiscard]] std::optional<int64_t> first_opened() const {
    return groups_.empty() ? std::nullopt : std::optional(groups_.front().opened_at);
  }

  void add_to_group(const Row& row) {
    const std::string_view key = keys_.of(row.values.first(grouping_.keys.size()));
    const auto known = by_key_.find(key);
    Group& group = known != by_key_.end() ? *known->second : open_group(key, row.time);
    group.accumulators.add(row.time, [&](size_t i) { return row.values[grouping_.keys.size() + i]; });
    account_for(group);
  }

  void close_first_group(int64_t stamp) {
    const Group& group = groups_.front();
    unpack_key(group.key);
    const Row keys{stamp, scratch_.copy<Value>(values_)};
    if (this->attempt(keys, [&] { group.accumulators.append_results(values_, scratch_); }))
      this->emit({stamp, values_});
    this->release(group.bytes);
    by_key_.erase(group.key);
    groups_.pop_front();
  }

  void save_groups(ByteWriter& out) const {
    out.varint(groups_.size());
    for (const Group& group : groups_) {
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

 private:
  struct Group {
    std::string key;
    int64_t opened_at;
    Accumulators accumulators;
    size_t bytes = 0;
  };

  void unpack_key(std::string_view key) {
    scratch_.clear();
    values_.clear();
    for (ByteReader in(key); !in.at_end();) values_.push_back(unpack(in, scratch_));
  }

  Group& open_group(std::string_view key, int64_t time) {
    Group& group = groups_.emplace_back(Group{std::string(key), time, {grouping_.aggregates, false}});
    by_key_.emplace(group.key, &group);
    return group;
  }

  void account_for(Group& group) {
    const size_t bytes = kEntryOverhead + group.key.size() + group.accumulators.bytes();
    if (bytes == group.bytes) return;
    this->release(std::exchange(group.bytes, bytes));
    this->hold(bytes);
  }

  const Grouping grouping_;
  std::deque<Group> groups_;
  std::unordered_map<std::string_view, Group*> by_key_;
  KeyMaker keys_;
  std::vector<Value> values_;
  Arena scratch_;
};

class Tumbling final : public Grouped<Periodic> {
 public:
  using Grouped::Grouped;

 private:
  void gather(const Row& row) override { add_to_group(row); }
  void close(int64_t stamp) override {
    while (first_opened()) close_first_group(stamp);
  }
  void save_gathered(ByteWriter& out) const override { save_groups(out); }
  void restore_gathered(ByteReader& in) override { restore_groups(in); }
};

class Stagger final : public Grouped<Operator> {
 public:
  Stagger(Grouping grouping, int64_t range) : Grouped(std::move(grouping)), range_(range) { note_reach(range); }

  void push(const Row& row, size_t /*port*/) override {
    close_through(row.time);
    add_to_group(row);
  }
  void advance(int64_t bound, size_t /*port*/) override {
    close_through(bound);
    pass_on(bound);
  }

  [[nodiscard]] std::optional<int64_t> deadline() const override {
    return first_opened() ? std::optional(*first_opened() + range_) : std::nullopt;
  }
  [[nodiscard]] std::optional<int64_t> oldest_held() const override { return first_opened(); }

 private:
  void close_through(int64_t time) {
    for (auto end = deadline(); end && *end <= time; end = deadline()) {
      pass_on(*end);
      close_first_group(*end);
    }
  }

  void save_state(ByteWriter& out) const override { save_groups(out); }
  void restore_state(ByteReader& in) override { restore_groups(in); }

  const int64_t range_;
};

}  // namespace

OperatorPtr make_tumbling_window(Boundary boundary, Grouping grouping) {
  return std::make_unique<Tumbling>(std::move(grouping), std::move(boundary));
}

OperatorPtr make_stagger_window(int64_t range, Grouping grouping) {
  return std::make_unique<Stagger>(std::move(grouping), range);
}

}  // namespace lagline::sql
