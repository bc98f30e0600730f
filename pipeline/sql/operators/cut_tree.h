#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formats/bytes.h"

namespace lagline::sql {

/// SplitMix64. Its whole state is one number, which makes a forest cheap to save exactly.
struct SplitMix {
  uint64_t state;

  /// Between 0 and 1, and never either.
  double next();
};

/// A robust random cut tree (Guha, Mishra, Roy and Schrijvers, ICML 2016) over a changing set of points.
///
/// A node cuts the box around its points at a place chosen evenly along all the box's sides laid end to end. Inserting
/// and removing keep the tree distributed as though it had been built from scratch.
class CutTree {
 public:
  using Point = std::span<const double>;
  using Leaf = int32_t;

  explicit CutTree(size_t dimensions) : dimensions_(dimensions) {}

  /// Equal points share a leaf.
  Leaf insert(Point point, SplitMix& random);
  void remove(Leaf leaf);

  /// How easily a cut would set `point` apart: the expected inverse of its depth, were it inserted, scaled so that
  /// ordinary points score under 1. The score is split among the directions and added to `shares`, which has two
  /// entries for each dimension: for being high, and for being low.
  void add_score(Point point, std::span<double> shares) const;

  static size_t bytes_for(size_t points, size_t dimensions) {
    return 2 * points * (sizeof(Node) + 2 * dimensions * sizeof(double));
  }
  void save(ByteWriter& out) const;
  void restore(ByteReader& in);
  /// Whether it is a tree, with just one point for each of `leaves`. Used to validate a restored tree.
  [[nodiscard]] bool is_made_of(std::span<const Leaf> leaves) const;

 private:
  static constexpr int32_t kNone = -1;

  struct Node {
    int32_t parent = kNone;
    int32_t below = kNone;  // holds the points at or below the cut; none in a leaf
    int32_t above = kNone;
    uint32_t mass = 0;
    uint64_t dimension = 0;
    double cut = 0;
  };

  [[nodiscard]] bool is_leaf(int32_t node) const { return nodes_[node].below == kNone; }
  [[nodiscard]] int32_t child_toward(int32_t node, Point point) const;
  [[nodiscard]] const double* low(int32_t node) const { return &boxes_[2 * dimensions_ * node]; }
  [[nodiscard]] const double* high(int32_t node) const { return low(node) + dimensions_; }
  [[nodiscard]] bool holds(int32_t node, Point point) const;

  int32_t new_node(Point point);
  bool try_cut(int32_t node, Point point, SplitMix& random, Node& fork) const;
  void replace_child(int32_t parent, int32_t old_child, int32_t new_child);
  void refresh_upward(int32_t node);

  size_t dimensions_;
  int32_t root_ = kNone;
  std::vector<Node> nodes_;
  std::vector<double> boxes_;  // for each node: the low corner, then the high one
  std::vector<int32_t> unused_;
};

}  // namespace lagline::sql
