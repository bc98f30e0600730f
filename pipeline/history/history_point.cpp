#include "pipeline/history/history_point.h"

#include "formats/record.h"

namespace lagline {
namespace {

void write_millis(ByteWriter& out, HistoryPoint::Millis millis) { out.varint(millis ? zigzag(*millis) + 1 : 0); }

HistoryPoint::Millis read_millis(ByteReader& in) {
  const uint64_t bits = in.varint();
  if (bits == 0) return std::nullopt;
  return static_cast<int64_t>((bits - 1) >> 1) ^ -static_cast<int64_t>((bits - 1) & 1);
}

}  // namespace

void HistoryPoint::merge(const HistoryPoint& other) {
  count += other.count;
  if (rank_of(other.status) > rank_of(status)) {
    status = other.status;
    blame = other.blame;
  }
  if (other.total_ms > total_ms) {
    total_ms = other.total_ms;
    group = other.group;
  }
  hops_ms.resize(std::max(hops_ms.size(), other.hops_ms.size()));
  for (size_t i = 0; i < other.hops_ms.size(); ++i) hops_ms[i] = std::max(hops_ms[i], other.hops_ms[i]);
  waiting_ms = std::max(waiting_ms, other.waiting_ms);
}

Value HistoryPoint::hops_by(std::span<const std::string> names, Arena& arena) const {
  Record hops(arena, {});
  for (size_t i = 0; i < names.size(); ++i)
    hops.append(arena.copy(names[i]), integer_or_null(i < hops_ms.size() ? hops_ms[i] : std::nullopt));
  return hops.object();
}

void HistoryPoint::write(ByteWriter& out) const {
  out.varint(count);
  out.signed_varint(static_cast<int64_t>(status));
  out.text(blame);
  out.text(group);
  write_millis(out, total_ms);
  write_millis(out, waiting_ms);
  out.varint(hops_ms.size());
  for (const Millis hop : hops_ms) write_millis(out, hop);
}

HistoryPoint HistoryPoint::read(ByteReader& in) {
  HistoryPoint point{in.varint(), static_cast<Status>(in.signed_within(0, std::ssize(kStatusNames) - 1))};
  point.blame = in.text();
  point.group = in.text();
  point.total_ms = read_millis(in);
  point.waiting_ms = read_millis(in);
  point.hops_ms.resize(in.count());
  for (Millis& hop : point.hops_ms) hop = read_millis(in);
  return point;
}

void HistoryWindow::add(const std::string& name, const HistoryPoint& point) {
  const auto [entry, is_new] = points.try_emplace(name, point);
  if (!is_new) entry->second.merge(point);
}

}  // namespace lagline
