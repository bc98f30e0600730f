#include "pipeline/flow/slow_record.h"

#include <algorithm>
#include <numeric>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline {
namespace {

/// Writes a value as JSON, and leaves out what does not fit. It never looks at the rest of a huge record.
class Abridger {
 public:
  explicit Abridger(std::string& out) : out_(out) {}

  void write(const Value& value) {
    if (value.is_object()) return write_members(value.fields(), "{}");
    if (value.is_array()) return write_members(value.items(), "[]");
    if (value.is_text() || value.kind() == Value::Kind::Numeral) return write_text(value);
    append_json(out_, value);
  }

  [[nodiscard]] bool has_cut() const { return has_cut_; }

 private:
  [[nodiscard]] size_t room() const { return SlowRecord::kMaxBytes - std::min(out_.size(), SlowRecord::kMaxBytes); }

  /// One long text leaves room for the fields after it.
  void write_text(const Value& value) {
    constexpr size_t kShortestCut = 64;
    const std::string_view text = value.as_text();
    size_t length = std::max(room() / 2, kShortestCut);
    if (text.size() <= length) {
      append_json(out_, value);
      return;
    }
    while (length > 0 && is_utf8_continuation(text[length])) --length;
    has_cut_ = true;
    append_json(out_, Value::text(std::string(text.substr(0, length)) + "…"));
  }

  void write_member(const Value& item) { write(item); }
  void write_member(const Field& field) {
    write_text(Value::text(field.key));
    out_ += ':';
    write(field.value);
  }

  template <class Member>
  void write_members(std::span<const Member> members, std::string_view brackets) {
    out_ += brackets.front();
    size_t written = 0;
    for (; written < members.size() && room() > 0; ++written) {
      if (written > 0) out_ += ',';
      write_member(members[written]);
    }
    has_cut_ |= written < members.size();
    out_ += brackets.back();
  }

  std::string& out_;
  bool has_cut_ = false;
};

}  // namespace

void SlowRecord::copy_fields(const Value& fields) {
  Abridger abridger(json);
  abridger.write(fields);
  is_cut = abridger.has_cut();
}

void SlowRecord::write_to(Record& out) const {
  Arena& arena = out.arena();
  Record by_hop(arena, {});
  for (const Hop& hop : hops) by_hop.append(arena.copy(hop.name), Value::integer(hop.ms));
  Record place(arena, {});
  place.set_text("shard", shard);
  place.set_text("sequence_number", sequence_number);
  const Result<Value> fields = JsonReader().read(json, arena);

  out.append("total_ms", Value::integer(total_ms));
  out.append("hops", by_hop.object());
  out.set_text("arrived", to_iso8601(arrived));
  out.set_text("tag", tag);
  out.append("place", shard.empty() ? Value() : place.object());
  out.append("record", fields ? *fields : Value());
  out.set_text("text", json);
  out.append("is_cut", Value::boolean(is_cut));
}

int64_t SlowList::floor_ms(size_t most) const {
  if (records_.size() < most) return INT64_MIN;
  const int64_t last_ms = records_[most - 1].total_ms;
  return last_ms + std::abs(last_ms) / 100;
}

void SlowList::add(SlowRecord record, size_t most) {
  const auto is_its_copy = [&](const SlowRecord& each) {
    return each.output != record.output && each.arrived == record.arrived && each.json == record.json;
  };
  if (std::ranges::any_of(records_, is_its_copy)) return;
  const auto place = std::ranges::upper_bound(records_, record.total_ms, std::greater(), &SlowRecord::total_ms);
  records_.insert(place, std::move(record));
  shorten_to(most);
}

void SlowList::shorten_to(size_t most) { records_.resize(std::min(records_.size(), most)); }

size_t SlowList::bytes() const {
  return std::transform_reduce(records_.begin(), records_.end(), size_t{0}, std::plus(),
                               std::mem_fn(&SlowRecord::bytes));
}

}  // namespace lagline
