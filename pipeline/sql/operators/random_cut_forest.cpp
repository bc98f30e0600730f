#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/json.h"
#include "formats/record.h"
#include "pipeline/sql/operators/cut_tree.h"
#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {
namespace {

// Fixed, so that the same rows always get the same scores.
constexpr uint64_t kSeed = 2016;

/// A tree over its own sample of the rows, in which newer rows are likelier to be.
struct SampledTree {
  struct Member {
    double priority;
    CutTree::Leaf leaf;
  };

  CutTree tree;
  std::vector<Member> sample;  // a heap with the first to go on top

  /// Keeping the lowest of these priorities samples each row with the weight e^`log_weight`.
  void offer(CutTree::Point point, double log_weight, size_t sample_size, SplitMix& random) {
    const double priority = std::log(-std::log(random.next())) - log_weight;
    if (sample.size() == sample_size) {
      if (priority >= sample.front().priority) return;
      std::ranges::pop_heap(sample, {}, &Member::priority);
      tree.remove(sample.back().leaf);
      sample.pop_back();
    }
    sample.push_back({priority, tree.insert(point, random)});
    std::ranges::push_heap(sample, {}, &Member::priority);
  }
};

class RandomCutForest final : public Operator {
 public:
  RandomCutForest(std::vector<Dimension> dimensions, ForestOptions options)
      : dimensions_(std::move(dimensions)),
        options_(options),
        width_(dimensions_.size() * options.shingle),
        trees_(options.trees, {CutTree(width_)}) {}

  void push(const Row& row, size_t /*port*/) override {
    std::vector<double> point;
    if (!attempt(row, [&] { point = point_of(row, dimensions_, context()); })) return;
    if (seen_ == 0) reserve_memory();
    if (shingle_.size() == width_) shingle_.erase(shingle_.begin(), shingle_.begin() + std::ssize(point));
    shingle_.insert(shingle_.end(), point.begin(), point.end());
    ++seen_;

    std::vector<double> shares(2 * width_);
    const double log_weight = static_cast<double>(seen_) / static_cast<double>(options_.decay);
    for (size_t i = 0; i < trees_.size() && shingle_.size() == width_; ++i) {
      if (seen_ > options_.sample_size) trees_[i].tree.add_score(shingle_, shares);
      trees_[i].offer(shingle_, log_weight, options_.sample_size, random_);
    }
    for (double& share : shares) share /= static_cast<double>(trees_.size());

    std::vector<Value> values(row.values.begin(), row.values.end());
    values.push_back(Value::real(std::accumulate(shares.begin(), shares.end(), 0.0)));
    if (options_.explanation != ForestOptions::None) values.push_back(explain(shares, context().arena));
    emit({row.time, values});
  }

 private:
  void reserve_memory() { hold(options_.trees * CutTree::bytes_for(options_.sample_size, width_)); }

  Value explain(std::span<const double> shares, Arena& arena) const {
    Record all(arena, {});
    for (size_t column = 0; column < dimensions_.size(); ++column) {
      double high = 0;
      double low = 0;
      for (size_t d = column; d < width_; d += dimensions_.size()) {
        high += shares[2 * d];
        low += shares[2 * d + 1];
      }
      Record entry(arena, {});
      if (options_.explanation == ForestOptions::WithDirection) {
        entry.set_text("DIRECTION", high > low ? "HIGH" : "LOW");
        entry.set_text("STRENGTH", fmt::format("{:.4f}", std::fabs(high - low)));
      }
      entry.set_text("ATTRIBUTION_SCORE", fmt::format("{:.4f}", high + low));
      all.set(dimensions_[column].name, entry.object());
    }
    return Value::text(arena.copy(to_json(all.object())));
  }

  void save_state(ByteWriter& out) const override {
    out.varint(seen_);
    out.fixed(random_.state);
    out.varint(shingle_.size());
    for (const double coordinate : shingle_) out.fixed(coordinate);
    for (const SampledTree& each : trees_) {
      each.tree.save(out);
      out.varint(each.sample.size());
      for (const auto& [priority, leaf] : each.sample) {
        out.fixed(priority);
        out.fixed(leaf);
      }
    }
  }

  void restore_state(ByteReader& in) override {
    seen_ = in.varint();
    if (seen_ > 0) reserve_memory();
    random_.state = in.fixed<uint64_t>();
    shingle_.resize(in.count());
    if (shingle_.size() > width_ || shingle_.size() % dimensions_.size() != 0) ByteReader::malformed();
    for (double& coordinate : shingle_) {
      coordinate = in.fixed<double>();
      if (!std::isfinite(coordinate)) ByteReader::malformed();
    }
    for (SampledTree& each : trees_) {
      each.tree.restore(in);
      each.sample.resize(in.count());
      std::vector<CutTree::Leaf> leaves;
      for (SampledTree::Member& member : each.sample) {
        member = {in.fixed<double>(), leaves.emplace_back(in.fixed<CutTree::Leaf>())};
      }
      if (!each.tree.is_made_of(leaves)) ByteReader::malformed();
    }
  }

  const std::vector<Dimension> dimensions_;
  const ForestOptions options_;
  const size_t width_;
  std::vector<SampledTree> trees_;
  std::vector<double> shingle_;  // the last rows' coordinates, which together are one point
  uint64_t seen_ = 0;
  SplitMix random_{kSeed};
};

}  // namespace

OperatorPtr make_random_cut_forest(std::vector<Dimension> dimensions, ForestOptions options) {
  return std::make_unique<RandomCutForest>(std::move(dimensions), options);
}

}  // namespace lagline::sql
