#include "pipeline/latency/window_history.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline {
namespace {

struct Summary {
  uint64_t count = 0;
  std::string_view status;
  std::string_view blame;
  std::optional<int64_t> stalled_ms;
  std::vector<std::optional<int64_t>> p99_ms;

  static Summary of(uint64_t count, const Diagnosis& verdict, std::span<const Sketch> sketches) {
    Summary summary{count, name_of(verdict.status), verdict.blame};
    if (verdict.status == Status::Stalled && verdict.waiting) summary.stalled_ms = to_millis(verdict.waiting->age);
    for (const Sketch& each : sketches) {
      summary.p99_ms.push_back(each.count() > 0 ? std::optional(each.percentile(99)) : std::nullopt);
    }
    return summary;
  }

  void write(ByteWriter& out) const {
    const auto write_if_known = [&](std::optional<int64_t> number) {
      out.varint(number ? 1 : 0);
      if (number) out.signed_varint(*number);
    };
    out.varint(count);
    out.text(status);
    out.text(blame);
    write_if_known(stalled_ms);
    std::ranges::for_each(p99_ms, write_if_known);
  }

  static Summary read(ByteReader& in, size_t percentiles) {
    const auto read_if_known = [&] { return in.varint() != 0 ? std::optional(in.signed_varint()) : std::nullopt; };
    Summary summary{in.varint(), in.text(), in.text(), read_if_known()};
    std::generate_n(std::back_inserter(summary.p99_ms), percentiles, read_if_known);
    return summary;
  }

  void write_to(Record& point, int64_t end_ms, Value p99) const {
    point.set_text("window_end", to_iso8601(nearest_instant(end_ms)));
    point.append("count", Value::count(count));
    point.set_text("status", status);
    point.set_text_or_null("blame", blame);
    point.append("p99_ms", p99);
    point.append("stalled_ms", value_of(stalled_ms));
  }

  static Value value_of(std::optional<int64_t> number) { return number ? Value::integer(*number) : Value(); }
};

}  // namespace

void WindowHistory::add(std::span<const ReportRow> rows, const Diagnosis& worst) {
  std::vector<Sketch> hops(rows.front().tally.hops.size());
  uint64_t count = 0;
  for (const ReportRow& row : rows) {
    count += row.tally.count;
    for (size_t hop = 0; hop < hops.size(); ++hop) hops[hop].merge(row.tally.hops[hop]);
  }
  ByteWriter out;
  Summary::of(count, worst, hops).write(out);
  for (const ReportRow& row : rows) {
    if (row.diagnosis.status == Status::Idle || out.size() > kMaxBytes / 4) continue;
    out.text(to_json(row.group));
    Summary::of(row.tally.count, row.diagnosis, {&row.tally.total, 1}).write(out);
  }

  // A window comes again after a crash, or when the clock was set back.
  for (; !windows_.empty() && windows_.back().end_ms >= rows.front().end_ms; windows_.pop_back()) drop(windows_.back());
  bytes_ += windows_.emplace_back(Window{rows.front().end_ms, out.str()}).bytes.size();
  for (; windows_.size() > kMaxWindows || bytes_ > kMaxBytes; windows_.pop_front()) drop(windows_.front());
}

void WindowHistory::drop(const Window& window) {
  bytes_ -= window.bytes.size();
  if (window.is_saved) dropped_keys_.push_back(key_of(window.end_ms));
}

Value WindowHistory::of_all(Arena& arena) const {
  return array_of_objects(windows_, arena, [&](const Window& window, Record& point) {
    ByteReader in(window.bytes);
    const Summary summary = Summary::read(in, path_.stamps.size() - 1);
    Record hops(arena, {});
    for (size_t hop = 0; hop < summary.p99_ms.size(); ++hop) {
      hops.append(arena.copy(path_.hop_name(hop)), Summary::value_of(summary.p99_ms[hop]));
    }
    summary.write_to(point, window.end_ms, hops.object());
  });
}

Value WindowHistory::of_group(const Value& group, Arena& arena) const {
  const std::string json = to_json(group);
  std::vector<std::pair<int64_t, Summary>> found;
  for (const Window& window : windows_) {
    ByteReader in(window.bytes);
    for (Summary::read(in, path_.stamps.size() - 1); !in.at_end();) {
      const bool is_it = in.text() == json;
      Summary summary = Summary::read(in, 1);
      if (!is_it) continue;
      found.emplace_back(window.end_ms, std::move(summary));
      break;
    }
  }
  return array_of_objects(found, arena, [](const auto& each, Record& point) {
    each.second.write_to(point, each.first, Summary::value_of(each.second.p99_ms.front()));
  });
}

void WindowHistory::restore(const Store& store) {
  for (const auto& [end, bytes] : store.get_all(prefix_)) {
    try {
      ByteReader in(bytes);
      for (Summary::read(in, path_.stamps.size() - 1); !in.at_end(); Summary::read(in, 1)) in.text();
      bytes_ += windows_.emplace_back(Window{parse_integer(end).value_or(0), bytes, true}).bytes.size();
    } catch (const Error&) {
      dropped_keys_.push_back(prefix_ + end);
    }
  }
}

void WindowHistory::save(Transaction& transaction) {
  for (std::string& key : std::exchange(dropped_keys_, {})) transaction.erase(std::move(key));
  for (Window& window : windows_) {
    if (!std::exchange(window.is_saved, true)) transaction.put(key_of(window.end_ms), window.bytes);
  }
}

}  // namespace lagline
