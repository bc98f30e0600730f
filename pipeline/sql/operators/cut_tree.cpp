#include "pipeline/sql/operators/cut_tree.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lagline::sql {
namespace {

template <class T>
void save_array(ByteWriter& out, const std::vector<T>& items) {
  out.varint(items.size());
  out.raw({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)});
}

template <class T>
void restore_array(ByteReader& in, std::vector<T>& items) {
  items.resize(in.count());
  for (T& item : items) item = in.fixed<T>();
}

}  // namespace

double SplitMix::next() {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return (static_cast<double>((bits ^ (bits >> 31)) >> 12) + 0.5) * 0x1p-52;
}

CutTree::Leaf CutTree::insert(Point point, SplitMix& random) {
  if (root_ == kNone) return root_ = new_node(point);
  int32_t node = root_;
  Node fork;
  for (;; node = child_toward(node, point)) {
    if (is_leaf(node) && holds(node, point)) {
      ++nodes_[node].mass;
      refresh_upward(nodes_[node].parent);
      return node;
    }
    if (!holds(node, point) && try_cut(node, point, random, fork)) break;
  }
  const Leaf leaf = new_node(point);
  const int32_t parent = new_node(point);
  const bool goes_below = point[fork.dimension] <= fork.cut;
  fork.parent = nodes_[node].parent;
  fork.below = goes_below ? leaf : node;
  fork.above = goes_below ? node : leaf;
  nodes_[parent] = fork;
  replace_child(fork.parent, node, parent);
  nodes_[node].parent = nodes_[leaf].parent = parent;
  refresh_upward(parent);
  return leaf;
}

/// Draws a cut of the box around the node and the point, and says whether it separates the two.
bool CutTree::try_cut(int32_t node, Point point, SplitMix& random, Node& fork) const {
  const auto from = [&](size_t d) { return std::min(low(node)[d], point[d]); };
  const auto to = [&](size_t d) { return std::max(high(node)[d], point[d]); };
  double sides = 0;
  for (size_t d = 0; d < dimensions_; ++d) sides += to(d) - from(d);
  double along = random.next() * sides;
  for (size_t d = 0; d < dimensions_ && along >= 0; ++d) {
    if (to(d) == from(d)) continue;
    fork.dimension = d;
    // Kept below the far end whatever the rounding, so that a leaf is always separated from a different point.
    fork.cut = std::min(from(d) + along, std::nextafter(to(d), from(d)));
    along -= to(d) - from(d);
  }
  return fork.cut < low(node)[fork.dimension] || fork.cut >= high(node)[fork.dimension];
}

void CutTree::remove(Leaf leaf) {
  const int32_t parent = nodes_[leaf].parent;
  if (--nodes_[leaf].mass > 0) return refresh_upward(parent);
  unused_.push_back(leaf);
  if (parent == kNone) return replace_child(kNone, leaf, kNone);
  const int32_t sibling = nodes_[parent].below == leaf ? nodes_[parent].above : nodes_[parent].below;
  nodes_[sibling].parent = nodes_[parent].parent;
  replace_child(nodes_[parent].parent, parent, sibling);
  unused_.push_back(parent);
  refresh_upward(nodes_[sibling].parent);
}

void CutTree::add_score(Point point, std::span<double> shares) const {
  if (root_ == kNone) return;
  const double total_mass = nodes_[root_].mass;
  double weight = std::log2(total_mass + 1);  // the scale, times the chance that no cut above has separated the point
  int32_t node = root_;
  for (double depth = 0;; ++depth, node = child_toward(node, point)) {
    double sides = 0;
    double outside = 0;
    for (size_t d = 0; d < dimensions_; ++d) {
      const double beyond = std::max({point[d] - high(node)[d], low(node)[d] - point[d], 0.0});
      outside += beyond;
      sides += high(node)[d] - low(node)[d] + beyond;
    }
    if (outside > 0) {
      const double per_length = weight / sides / (depth + 1);
      for (size_t d = 0; d < dimensions_; ++d) {
        shares[2 * d] += per_length * std::max(point[d] - high(node)[d], 0.0);
        shares[2 * d + 1] += per_length * std::max(low(node)[d] - point[d], 0.0);
      }
      weight *= 1 - outside / sides;
    }
    if (!is_leaf(node)) continue;
    if (outside > 0) return;
    // The more copies of a point the tree already has, the lower its score.
    const double mass = nodes_[node].mass;
    const double score = weight * (1 - mass / (2 * total_mass)) / (depth + std::log2(mass + 1));
    for (double& share : shares) share += score / static_cast<double>(shares.size());
    return;
  }
}

int32_t CutTree::child_toward(int32_t node, Point point) const {
  const Node& fork = nodes_[node];
  return point[fork.dimension] <= fork.cut ? fork.below : fork.above;
}

bool CutTree::holds(int32_t node, Point point) const {
  for (size_t d = 0; d < dimensions_; ++d) {
    if (point[d] < low(node)[d] || point[d] > high(node)[d]) return false;
  }
  return true;
}

int32_t CutTree::new_node(Point point) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<int32_t>(nodes_.size()));
    nodes_.emplace_back();
    boxes_.resize(boxes_.size() + 2 * dimensions_);
  }
  const int32_t node = unused_.back();
  unused_.pop_back();
  nodes_[node] = {.mass = 1};
  std::ranges::copy(point, std::ranges::copy(point, &boxes_[2 * dimensions_ * node]).out);
  return node;
}

void CutTree::replace_child(int32_t parent, int32_t old_child, int32_t new_child) {
  (parent == kNone                     ? root_
   : nodes_[parent].below == old_child ? nodes_[parent].below
                                       : nodes_[parent].above) = new_child;
}

void CutTree::refresh_upward(int32_t node) {
  for (; node != kNone; node = nodes_[node].parent) {
    Node& fork = nodes_[node];
    fork.mass = nodes_[fork.below].mass + nodes_[fork.above].mass;
    double* box = &boxes_[2 * dimensions_ * node];
    for (size_t d = 0; d < dimensions_; ++d) {
      box[d] = std::min(low(fork.below)[d], low(fork.above)[d]);
      box[dimensions_ + d] = std::max(high(fork.below)[d], high(fork.above)[d]);
    }
  }
}

void CutTree::save(ByteWriter& out) const {
  out.signed_varint(root_);
  save_array(out, nodes_);
  save_array(out, boxes_);
  save_array(out, unused_);
}

void CutTree::restore(ByteReader& in) {
  root_ = static_cast<int32_t>(in.signed_varint());
  restore_array(in, nodes_);
  restore_array(in, boxes_);
  restore_array(in, unused_);
}

bool CutTree::is_made_of(std::span<const Leaf> leaves) const {
  std::vector<bool> seen(nodes_.size());
  const auto is_new = [&](int32_t node) {
    if (node < 0 || node >= std::ssize(seen) || seen[node]) return false;
    seen[node] = true;
    return true;
  };
  if (boxes_.size() != 2 * dimensions_ * nodes_.size() || !std::ranges::all_of(unused_, is_new)) return false;

  std::map<Leaf, uint32_t> masses;
  std::vector<std::pair<int32_t, int32_t>> to_visit;  // each with its parent
  if (root_ != kNone) to_visit.emplace_back(root_, kNone);
  while (!to_visit.empty()) {
    const auto [node, parent] = to_visit.back();
    to_visit.pop_back();
    if (!is_new(node) || nodes_[node].parent != parent || nodes_[node].dimension >= dimensions_) return false;
    if (is_leaf(node)) {
      const auto is_point = [](double from, double to) { return from == to && std::isfinite(from); };
      if (!std::equal(low(node), low(node) + dimensions_, high(node), is_point)) return false;
      masses[node] = nodes_[node].mass;
    } else {
      to_visit.insert(to_visit.end(), {{nodes_[node].below, node}, {nodes_[node].above, node}});
    }
  }
  std::map<Leaf, uint32_t> wanted;
  for (const Leaf leaf : leaves) ++wanted[leaf];
  return masses == wanted;
}

}  // namespace lagline::sql
