// Saved state whose checksum is right, but whose parts do not fit together.

#include "pipeline/latency/sketch.h"
#include "pipeline/sql/operators/cut_tree.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

TEST_CASE("a cut tree knows whether a sample names just its points") {
  sql::CutTree tree(1);
  sql::SplitMix random{1};
  std::vector<sql::CutTree::Leaf> leaves;
  CHECK(tree.is_made_of(leaves));
  for (const double x : {1.0, 2.0, 2.0, 5.0}) leaves.push_back(tree.insert({&x, 1}, random));
  CHECK(tree.is_made_of(leaves));
  tree.remove(leaves.back());
  CHECK_FALSE(tree.is_made_of(leaves));
  leaves.pop_back();
  CHECK(tree.is_made_of(leaves));

  ByteWriter saved;
  tree.save(saved);
  for (const int64_t root : {-2, -1, 0, 99}) {
    ByteWriter edited;
    edited.signed_varint(root);
    edited.raw(saved.view().substr(1));
    ByteReader in(edited.view());
    tree.restore(in);
    CHECK_FALSE(tree.is_made_of(leaves));
  }
}

TEST_CASE("a saved sketch is refused unless its buckets are ones that a number can have") {
  const auto restore = [](int64_t least, int64_t most, int64_t first_index) {
    ByteWriter out;
    for (const int64_t number : {least, most, first_index}) out.signed_varint(number);
    for (const uint64_t number : {1, 1}) out.varint(number);
    ByteReader in(out.view());
    return error_of([&] { Sketch().restore(in); });
  };
  const std::string refusal = "stored data is cut short or malformed";
  CHECK(restore(5, 5, 5) == "no error");
  CHECK(restore(6, 5, 5) == refusal);
  CHECK(restore(5, 5, 1'000'000) == refusal);
  CHECK(restore(5, 5, -1'000'000) == refusal);
}

}  // namespace
}  // namespace lagline::test
