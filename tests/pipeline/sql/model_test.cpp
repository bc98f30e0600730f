// Windows and joins against models that look at every row for every result.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tests/pipeline/sql/harness.h"

namespace lagline::test {
namespace {

using Events = std::vector<Event>;

constexpr int kSeeds = 30;

std::string shown(std::optional<int> value) { return value ? std::to_string(*value) : "null"; }

std::string aggregates(std::string_view over = "") {
  return fmt::format(
      "COUNT(*) {0}, COUNT(V) {0}, SUM(V) {0}, AVG(V) {0}, MIN(V) {0}, MAX(V) {0}, COUNT(DISTINCT V) {0}, "
      "CAST(APPROX_PERCENTILE(V, 0.5) {0} AS INTEGER), FIRST_VALUE(V) {0}, LAST_VALUE(V) IGNORE NULLS {0}, "
      "NTH_VALUE(V, 2) {0}",
      over);
}

/// The row that aggregates() should give for some rows of one key.
std::string summary(int64_t time, const Events& rows) {
  std::vector<int> values;
  for (const Event& row : rows) {
    if (row.value) values.push_back(*row.value);
  }
  const auto if_any = [&](auto compute) { return values.empty() ? "null" : std::to_string(compute()); };
  const std::string last = if_any([&] { return values.back(); });
  const int sum = std::accumulate(values.begin(), values.end(), 0);
  std::ranges::sort(values);
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", time, rows.front().key, rows.size(), values.size(),
                     if_any([&] { return sum; }), if_any([&] { return sum / std::ssize(values); }),
                     if_any([&] { return values.front(); }), if_any([&] { return values.back(); }),
                     std::set(values.begin(), values.end()).size(),
                     if_any([&] { return values[(values.size() - 1) / 2]; }), shown(rows.front().value), last,
                     shown(rows.size() > 1 ? rows[1].value : std::nullopt));
}

template <class Predicate>
Events those(std::span<const Event> events, Predicate wanted) {
  Events found;
  std::ranges::copy_if(events, std::back_inserter(found), wanted);
  return found;
}

/// Rows of one time may come in any order, but times may not go back.
void check_rows(Lines got, Lines expected) {
  CHECK(std::ranges::is_sorted(got, {}, [](const std::string& row) { return std::stoll(row); }));
  std::ranges::sort(got);
  std::ranges::sort(expected);
  CHECK(got == expected);
}

template <class Check>
void for_each_seed(Check check) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const Events events = random_events(random, 80);
    check(events, 1 + static_cast<int>(random() % 5), random);
  }
}

TEST_CASE("tumbling windows match the model") {
  for_each_seed([](const Events& events, int seconds, auto&) {
    std::map<std::pair<int64_t, int>, Events> groups;
    for (const Event& event : events)
      groups[{(event.time / (seconds * 1000) + 1) * seconds * 1000, event.key}].push_back(event);
    Lines expected;
    for (const auto& [window, rows] : groups) expected.push_back(summary(window.first, rows));
    check_rows(run_select(fmt::format("SELECT STREAM K, {} FROM S GROUP BY K, STEP(S.ROWTIME BY INTERVAL '{}' SECOND)",
                                      aggregates(), seconds),
                          events),
               expected);
  });
}

TEST_CASE("stagger windows match the model") {
  for_each_seed([](const Events& events, int seconds, auto&) {
    Lines expected;
    std::map<int, int64_t> open_until;
    for (const Event& first : events) {
      if (first.time < open_until[first.key]) continue;
      const int64_t end = open_until[first.key] = first.time + seconds * 1000;
      expected.push_back(summary(end, those(events, [&](const Event& e) {
                                   return e.key == first.key && e.time >= first.time && e.time < end;
                                 })));
    }
    check_rows(
        run_select(
            fmt::format("SELECT STREAM K, {} FROM S WINDOWED BY STAGGER (PARTITION BY K RANGE INTERVAL '{}' SECOND)",
                        aggregates(), seconds),
            events),
        expected);
  });
}

TEST_CASE("sliding windows match the model") {
  for_each_seed([](const Events& events, int length, auto&) {
    for (const std::string& frame : {fmt::format("RANGE INTERVAL '{}' SECOND", length), fmt::format("ROWS {}", length),
                                     std::string("ROWS UNBOUNDED")}) {
      Lines expected;
      for (size_t i = 0; i < events.size(); ++i) {
        Events rows = those(std::span(events).first(i + 1), [&](const Event& e) {
          return e.key == events[i].key && (!frame.starts_with("RANGE") || e.time >= events[i].time - length * 1000);
        });
        if (frame == fmt::format("ROWS {}", length) && std::ssize(rows) > length + 1)
          rows.erase(rows.begin(), rows.end() - length - 1);
        expected.push_back(summary(events[i].time, rows) + ' ' +
                           (rows.size() > 2 ? shown(rows[rows.size() - 3].value) : "99"));
      }
      CHECK(run_select(fmt::format(
                           "SELECT STREAM K, {}, LAG(V, 2, 99) OVER W FROM S WINDOW W AS (PARTITION BY K {} PRECEDING)",
                           aggregates("OVER W"), frame),
                       events) == expected);
    }
  });
}

TEST_CASE("joins of two streams match the model") {
  for_each_seed([](const Events& events, int, std::mt19937_64& random) {
    const std::array<int64_t, 2> seconds{static_cast<int64_t>(random() % 3), static_cast<int64_t>(random() % 3)};
    const auto pairs = [&](const Event& l, const Event& r) {
      return l.side == 0 && r.side == 1 && l.key == r.key && l.value && r.value && *l.value < *r.value &&
             l.time - seconds[1] * 1000 <= r.time && r.time <= l.time + seconds[0] * 1000;
    };
    const auto side = [&](int which) {
      const std::string over =
          seconds[which] == 0 ? "" : fmt::format("OVER (RANGE INTERVAL '{}' SECOND PRECEDING)", seconds[which]);
      return fmt::format("(SELECT STREAM * FROM S WHERE SIDE = {}) {} AS {}", which, over, which == 0 ? "L" : "R");
    };
    for (const std::string_view kind : {"INNER", "LEFT", "RIGHT", "FULL"}) {
      Lines expected;
      for (const Event& a : events) {
        for (const Event& b : those(events, [&](const Event& e) { return pairs(a, e); })) {
          expected.push_back(
              fmt::format("{} {} {} {} {}", std::max(a.time, b.time), a.time, *a.value, b.time, *b.value));
        }
        const bool kept = kind == "FULL" || kind == (a.side == 0 ? "LEFT" : "RIGHT");
        if (!kept || std::ranges::any_of(events, [&](const Event& e) { return pairs(a, e) || pairs(e, a); })) continue;
        const std::string own = fmt::format("{} {}", a.time, shown(a.value));
        expected.push_back(fmt::format("{} {}", a.time + seconds[a.side] * 1000,
                                       a.side == 0 ? own + " null null" : "null null " + own));
      }
      check_rows(
          run_select(
              fmt::format("SELECT STREAM UNIX_TIMESTAMP(L.ROWTIME), L.V AS LV, UNIX_TIMESTAMP(R.ROWTIME), R.V AS RV "
                          "FROM {} {} JOIN {} ON L.K = R.K AND L.V < R.V",
                          side(0), kind, side(1)),
              events),
          expected);
    }
  });
}

TEST_CASE("a join with a table matches the model") {
  for_each_seed([](const Events& events, int, auto&) {
    Lines expected;
    for (const Event& event : events) {
      const size_t before = expected.size();
      for (const auto& [key, floor] : {std::pair{0, -5}, {0, 5}, {1, 0}}) {
        if (key == event.key && event.value > floor)
          expected.push_back(fmt::format("{} {} {}", event.time, *event.value, floor));
      }
      if (expected.size() == before) expected.push_back(fmt::format("{} {} null", event.time, shown(event.value)));
    }
    CHECK(run_select(
              "SELECT STREAM V, F FROM S LEFT JOIN (VALUES (0, -5), (0, 5), (1, 0)) AS T (K, F) ON S.K = T.K AND V > F",
              events) == expected);
  });
}

TEST_CASE("saving and restoring, before every row or at random ones, changes no output") {
  const std::string step = "STEP(S.ROWTIME BY INTERVAL '3' SECOND)";
  const std::string reals =
      "STDDEV_SAMP(V / 7e0) {0}, SUM(V / 7e0) {0}, MAX('x' || V) {0}, AVG(DISTINCT V) {0}, EXP_AVG(V, INTERVAL '1' "
      "SECOND) {0}";
  const auto all = [&](std::string_view over) {
    return aggregates(over) + ", " + fmt::format(fmt::runtime(reals), over);
  };
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long queries are split over lines
  const Lines queries{
      fmt::format("SELECT STREAM K, {} FROM S GROUP BY K, {}", all(""), step),
      fmt::format("SELECT STREAM K, {} FROM S WINDOWED BY STAGGER (PARTITION BY K RANGE INTERVAL '2' SECOND)", all("")),
      fmt::format("SELECT STREAM {}, LAG(V) IGNORE NULLS OVER W FROM S WINDOW W AS (PARTITION BY K RANGE INTERVAL '3' "
                  "SECOND PRECEDING)",
                  all("OVER W")),
      fmt::format("SELECT STREAM {} FROM S", all("OVER (ROWS 4 PRECEDING)")),
      "SELECT STREAM SUM(Q) OVER W, MAX(Q) OVER W, AVG(DISTINCT Q) OVER W "
      "FROM (SELECT STREAM CAST(V AS DECIMAL) / 7 AS Q FROM S) WINDOW W AS (ROWS 4 PRECEDING)",
      "SELECT STREAM COUNT(*), CURRENT_TIMESTAMP FROM S GROUP BY MONOTONIC(SIDE)",
      fmt::format("SELECT STREAM DISTINCT K, {} FROM S", step),
      fmt::format("SELECT STREAM K, V FROM S ORDER BY {}, V DESC", step),
      "SELECT STREAM V, S.ROWTIME - K * INTERVAL '1' SECOND AS ROWTIME FROM S ORDER BY ROWTIME WITHIN INTERVAL '2' "
      "SECOND",
      "SELECT STREAM V FROM S UNION ALL SELECT STREAM V FROM (SELECT STREAM V, S.ROWTIME + INTERVAL '2' SECOND AS "
      "ROWTIME FROM S)",
      "SELECT STREAM A.V, B.V AS W FROM S OVER (RANGE INTERVAL '2' SECOND PRECEDING) AS A FULL JOIN S OVER (ROWS 3 "
      "PRECEDING) AS B ON A.V = B.K",
      "SELECT STREAM A.V, B.V AS W FROM S AS A LEFT JOIN S OVER (RANGE INTERVAL '1' SECOND FOLLOWING) AS B ON A.V = "
      "B.K",
      "SELECT STREAM * FROM TABLE(TOP_K_ITEMS_TUMBLING(CURSOR(SELECT STREAM * FROM S), 'V', 2, 4))",
      "SELECT STREAM * FROM TABLE(GROUP_RANK(CURSOR(SELECT STREAM * FROM S), 'V', 'R', 'desc', 'asc', 0, 0))",
      "SELECT STREAM * FROM TABLE(RANDOM_CUT_FOREST_WITH_EXPLANATION(CURSOR(SELECT STREAM * FROM S WHERE V IS NOT "
      "NULL), 3, 10, 50, 2, TRUE))",
      "SELECT STREAM * FROM TABLE(HOTSPOTS(CURSOR(SELECT STREAM * FROM S WHERE V IS NOT NULL), 20, 2, 3))",
  };
  // NOLINTEND(bugprone-suspicious-missing-comma)
  for (const std::string& query : queries) {
    CAPTURE(query);
    for (int seed = 0; seed < 3; ++seed) {
      std::mt19937_64 random(seed);
      const Events events = random_events(random, 60);
      const Lines plain = run_select(query, events);
      CHECK(!plain.empty());
      CHECK(run_select(query, events, [&] { return seed == 0 || random() % 8 == 0; }) == plain);
    }
  }
}

}  // namespace
}  // namespace lagline::test
