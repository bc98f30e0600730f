#include "tests/pipeline/sql/harness.h"

namespace lagline::test {
namespace {

Lines run_function(std::string_view items, std::string_view call,
                   const std::vector<std::pair<double, double>>& points) {
  std::vector<TimedRecord> records;
  for (const auto& [x, y] : points) records.push_back({0, fmt::format(R"({{"x":{},"y":{},"note":"n"}})", x, y)});
  const std::string function = fmt::format(fmt::runtime(call), "CURSOR(SELECT STREAM * FROM S)");
  Lines rows =
      run_sql(fmt::format("CREATE STREAM S (X DOUBLE, Y DOUBLE, NOTE VARCHAR(4)); CREATE PUMP P AS INSERT INTO OUT "
                          "SELECT STREAM {} FROM TABLE({})",
                          items, function),
              records);
  for (std::string& row : rows) row.erase(0, row.find(' ') + 1);
  return rows;
}

TEST_CASE("the forest scores planted outliers above 2 and ordinary rows below 1.5, once it has its sample") {
  std::mt19937_64 random(6);
  std::uniform_real_distribution<double> spread(-10, 10);
  const auto is_planted = [](size_t i) { return i > 256 && i % 200 == 0; };
  std::vector<std::pair<double, double>> points;
  for (size_t i = 0; i < 1001; ++i) {
    const double shift = !is_planted(i) ? 0 : i % 400 == 0 ? 100 : -60;
    points.emplace_back(80 + spread(random) + shift, 120 + spread(random) + (i % 400 == 0 ? 0 : shift));
  }
  const Lines scores = run_function("ANOMALY_SCORE", "RANDOM_CUT_FOREST({})", points);
  REQUIRE(scores.size() == points.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    const double score = std::stod(scores[i]);
    CHECK_MESSAGE((i < 256 ? score == 0 : is_planted(i) ? score > 2 : score > 0.3 && score < 1.5), i, ": ", score);
  }
}

TEST_CASE("the forest comes to accept a lasting change") {
  std::mt19937_64 random(7);
  std::vector<std::pair<double, double>> points;
  for (size_t i = 0; i < 600; ++i) points.emplace_back(random() % 10 + (i < 200 ? 0 : 1000), random() % 10);
  const Lines scores = run_function("ANOMALY_SCORE", "RANDOM_CUT_FOREST({}, 20, 64, 100, 1)", points);
  CHECK(std::stod(scores[200]) > 2);
  CHECK(std::stod(scores.back()) < 1.5);
}

TEST_CASE("the explanation names the column and the direction, and adds up to the score") {
  std::mt19937_64 random(8);
  std::vector<std::pair<double, double>> points;
  for (size_t i = 0; i < 100; ++i) points.emplace_back(random() % 10, random() % 10);
  points.emplace_back(5, -200);
  const std::string row = run_function("ANOMALY_SCORE, ANOMALY_EXPLANATION",
                                       "RANDOM_CUT_FOREST_WITH_EXPLANATION({}, 20, 64, 1000, 1, TRUE)", points)
                              .back();
  Arena arena;
  const Value explanation = parse_json(row.substr(row.find(' ')), arena);
  const auto share = [&](std::string_view column) {
    return std::stod(to_text(*explanation.find(column)->find("ATTRIBUTION_SCORE")));
  };
  CHECK(to_text(*explanation.find("Y")->find("DIRECTION")) == "LOW");
  CHECK(share("Y") > 10 * share("X"));
  CHECK(share("X") + share("Y") == doctest::Approx(std::stod(row)).epsilon(0.001));
}

TEST_CASE("a hotspot appears when enough points are close, and goes with them") {
  const Lines rows =
      run_function("HOTSPOTS_RESULT", "HOTSPOTS({}, 4, 1.5, 3)", {{0, 0}, {1, 0}, {50, 50}, {2, 0}, {90, 90}});
  const std::string none = R"({"hotspots":[]})";
  CHECK(rows ==
        Lines{none, none, none, R"({"hotspots":[{"density":1.0,"minValues":[0.0,0.0],"maxValues":[2.0,0.0]}]})", none});
}

}  // namespace
}  // namespace lagline::test
