// Saved state whose checksum is right, but whose parts do not fit together.

#include "pipeline/latency/window_tally.h"
#include "pipeline/metrics/sketch.h"
#include "pipeline/sql/operators/cut_tree.h"
#include "pipeline/sql/operators/operator.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

constexpr std::string_view kAccepted = "no error";
constexpr std::string_view kRefusal = "stored data is cut short or malformed";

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
  CHECK(restore(5, 5, 5) == kAccepted);
  CHECK(restore(6, 5, 5) == kRefusal);
  CHECK(restore(5, 5, 1'000'000) == kRefusal);
  CHECK(restore(5, 5, -1'000'000) == kRefusal);
}

TEST_CASE("a saved tally with no late record is refused if it has a slowest time") {
  ByteWriter saved;
  WindowTally(3, {}).save(saved);
  const auto restore = [&](int64_t slowest_ms) {
    ByteWriter out;
    out.raw(saved.view().substr(0, saved.size() - 2));
    out.signed_varint(slowest_ms);
    out.varint(0);
    ByteReader in(out.view());
    return error_of([&] { WindowTally(3, {}).restore(in); });
  };
  CHECK(restore(0) == kAccepted);
  CHECK(restore(86'400'000) == kRefusal);
}

TEST_CASE("a saved row is refused unless its time and its values are ones that its input can have") {
  using sql::Type;
  const std::vector<Type> types{Type::varchar(), Type::Timestamp, Type::record({{"A", Type::Double}})};
  const auto restore = [&](int64_t time, const std::vector<Value>& values) {
    ByteWriter out;
    sql::HeldRow({time, values}).save(out);
    ByteReader in(out.view());
    return error_of([&] { sql::HeldRow::restore(in, types); });
  };
  const Value text = Value::text("a");
  const Value real = Value::real(1);
  const Value last_of_9999 = Value::integer(253'402'300'799'999);
  CHECK(restore(last_of_9999.as_integer(), {text, last_of_9999, Value::array({&real, 1})}) == kAccepted);
  CHECK(restore(-1, {{}, {}, {}}) == kAccepted);
  CHECK(restore(INT64_MAX, {{}, {}, {}}) == kRefusal);
  CHECK(restore(0, {{}, {}}) == kRefusal);
  CHECK(restore(0, {real, {}, {}}) == kRefusal);
  CHECK(restore(0, {{}, Value::integer(INT64_MIN), {}}) == kRefusal);
  CHECK(restore(0, {{}, {}, text}) == kRefusal);
  CHECK(restore(0, {{}, {}, Value::array({})}) == kRefusal);
  CHECK(restore(0, {{}, {}, Value::array({&text, 1})}) == kRefusal);
}

TEST_CASE("a saved clock reading is one that Linux can show") {
  const auto restore = [](int64_t nanos) {
    ByteWriter out;
    out.signed_varint(nanos);
    return error_of([&] { ByteReader(out.view()).clock_reading(); });
  };
  CHECK(restore(0) == kAccepted);
  CHECK(restore(8'267'000'000 * kNanosPerSecond) == kAccepted);  // the end of 2231
  CHECK(restore(-1) == kRefusal);
  CHECK(restore(INT64_MAX) == kRefusal);
}

}  // namespace
}  // namespace lagline::test
