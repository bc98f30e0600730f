// DBSCAN over the last rows. Each point's neighbours are kept as a bit set, so a new row costs one distance for each
// point in the window, and a cluster grows by whole words at a time.
#include <algorithm>
#include <bitset>

#include "formats/json.h"
#include "formats/record.h"
#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {
namespace {

constexpr size_t kLargestWindow = 1000;
using PointSet = std::bitset<kLargestWindow>;

class Hotspots final : public Operator {
 public:
  Hotspots(std::vector<Dimension> dimensions, size_t window, double radius, size_t fewest_points)
      : dimensions_(std::move(dimensions)), window_(window), radius_(radius), fewest_points_(fewest_points) {}

  void push(const Row& row, size_t /*port*/) override {
    std::vector<double> point;
    if (!attempt(row, [&] { point = point_of(row, dimensions_, context()); })) return;
    place(seen_++ % window_, std::move(point));
    std::vector<Value> values(row.values.begin(), row.values.end());
    values.push_back(describe_clusters(context().arena));
    emit({row.time, values});
  }

 private:
  struct Slot {
    std::vector<double> point;
    PointSet neighbours;  // itself too
    size_t neighbour_count = 0;
  };

  void place(size_t index, std::vector<double> point) {
    if (index == slots_.size()) slots_.emplace_back();
    Slot& slot = slots_[index];
    slot.point = std::move(point);
    for (size_t i = 0; i < slots_.size(); ++i) {
      Slot& other = slots_[i];
      double squares = 0;
      for (size_t d = 0; d < dimensions_.size(); ++d)
        squares += (slot.point[d] - other.point[d]) * (slot.point[d] - other.point[d]);
      const bool near = squares <= radius_ * radius_;
      other.neighbour_count += (near ? 1 : 0) - (other.neighbours[index] ? 1 : 0);
      slot.neighbours[i] = other.neighbours[index] = near;
    }
    slot.neighbour_count = slot.neighbours.count();
  }

  [[nodiscard]] bool is_core(size_t index) const { return slots_[index].neighbour_count >= fewest_points_; }

  [[nodiscard]] PointSet grow_cluster(size_t seed, const PointSet& taken) const {
    PointSet cluster;
    PointSet expanded;
    cluster[seed] = true;
    for (PointSet fresh = cluster; fresh.any(); fresh = cluster & ~expanded) {
      for (size_t i = 0; i < slots_.size(); ++i) {
        if (fresh[i] && is_core(i)) cluster |= slots_[i].neighbours;
      }
      cluster &= ~taken;
      expanded |= fresh;
    }
    return cluster;
  }

  Value describe(const PointSet& cluster, Arena& arena) const {
    std::vector<Value> least;
    std::vector<Value> most;
    double volume = 1;
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      double low = std::numeric_limits<double>::infinity();
      double high = -low;
      for (size_t i = 0; i < slots_.size(); ++i) {
        if (!cluster[i]) continue;
        low = std::min(low, slots_[i].point[d]);
        high = std::max(high, slots_[i].point[d]);
      }
      least.push_back(Value::real(low));
      most.push_back(Value::real(high));
      volume *= std::max(high - low, radius_);
    }
    Record hotspot(arena, {});
    hotspot.append("density", Value::real(static_cast<double>(cluster.count()) / volume));
    hotspot.append("minValues", Value::array(arena.copy<Value>(least)));
    hotspot.append("maxValues", Value::array(arena.copy<Value>(most)));
    return hotspot.object();
  }

  Value describe_clusters(Arena& arena) const {
    std::vector<Value> hotspots;
    PointSet taken;
    for (size_t seed = 0; seed < slots_.size(); ++seed) {
      if (taken[seed] || !is_core(seed)) continue;
      const PointSet cluster = grow_cluster(seed, taken);
      taken |= cluster;
      hotspots.push_back(describe(cluster, arena));
    }
    const Field all{"hotspots", Value::array(hotspots)};
    return Value::text(arena.copy(to_json(Value::object({&all, 1}))));
  }

  void save_state(ByteWriter& out) const override {
    out.varint(seen_);
    for (const Slot& slot : slots_) {
      for (const double coordinate : slot.point) out.fixed(coordinate);
    }
  }

  void restore_state(ByteReader& in) override {
    seen_ = in.varint();
    for (size_t i = 0; i < std::min(seen_, window_); ++i) {
      std::vector<double> point(dimensions_.size());
      for (double& coordinate : point) coordinate = in.fixed<double>();
      place(i, std::move(point));
    }
  }

  const std::vector<Dimension> dimensions_;
  const size_t window_;
  const double radius_;
  const size_t fewest_points_;
  std::vector<Slot> slots_;
  size_t seen_ = 0;
};

}  // namespace

OperatorPtr make_hotspots(std::vector<Dimension> dimensions, size_t window, double radius, size_t fewest_points) {
  return std::make_unique<Hotspots>(std::move(dimensions), std::min(window, kLargestWindow), radius, fewest_points);
}

}  // namespace lagline::sql
