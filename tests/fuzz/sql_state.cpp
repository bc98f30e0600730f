// A query's saved state, edited. It is refused with an Error, or the query runs on from it.

#include <deque>

#include "tests/fuzz/edits.h"
#include "tests/fuzz/sql_run.h"

namespace lagline::fuzz {
namespace {

// A line for each kind of operator and accumulator that has state. Most also compute with what they have kept.
constexpr std::string_view kQueries =
    R"(SELECT STREAM I + 1 AS J, T + INTERVAL '1' DAY AS U, COUNT(*), SUM(B), AVG(D), AVG(F), UPPER(MAX(V)) FROM S GROUP BY I, T, STEP(S.ROWTIME BY INTERVAL '10' SECOND)
SELECT STREAM V, COUNT(DISTINCT T), SUM(DISTINCT B), APPROX_PERCENTILE(I, 0.5), STDDEV(I), EVERY(Y) FROM S WINDOWED BY STAGGER (PARTITION BY V RANGE INTERVAL '5' SECOND)
SELECT STREAM SUM(B) OVER W, MIN(T) OVER W, COUNT(DISTINCT V) OVER W, EXP_AVG(I, INTERVAL '1' SECOND) OVER W FROM S WINDOW W AS (PARTITION BY I RANGE INTERVAL '4' SECOND PRECEDING)
SELECT STREAM COUNT(I) OVER W, LAG(D) IGNORE NULLS OVER W, NTH_VALUE(V, 2) OVER W FROM S WINDOW W AS (ROWS 3 PRECEDING)
SELECT STREAM COUNT(*), CURRENT_TIMESTAMP FROM S GROUP BY MONOTONIC(I)
SELECT STREAM DISTINCT V, STEP(S.ROWTIME BY INTERVAL '5' SECOND) FROM S
SELECT STREAM Q.R.COLUMN1, EXTRACT(DAY FROM T), CAST(-N AS VARCHAR(30)) FROM (SELECT STREAM VARIABLE_COLUMN_LOG_PARSE(V, 2, ',') AS R, T, T - S.ROWTIME AS N FROM S ORDER BY STEP(S.ROWTIME BY INTERVAL '5' SECOND), F) AS Q
SELECT STREAM D, S.ROWTIME - INTERVAL '1' SECOND AS ROWTIME FROM S ORDER BY ROWTIME WITHIN INTERVAL '2' SECOND
SELECT STREAM F FROM S UNION ALL SELECT STREAM F FROM (SELECT STREAM F, S.ROWTIME + INTERVAL '2' SECOND AS ROWTIME FROM S)
SELECT STREAM L.V, R.T FROM S OVER (RANGE INTERVAL '2' SECOND PRECEDING) AS L FULL JOIN S OVER (ROWS 3 PRECEDING) AS R ON L.I = R.I
SELECT STREAM L.V, R.B FROM S AS L LEFT JOIN S OVER (RANGE INTERVAL '2' SECOND FOLLOWING) AS R ON L.Y = R.Y
SELECT STREAM * FROM TABLE(TOP_K_ITEMS_TUMBLING(CURSOR(SELECT STREAM V FROM S), 'V', 2, 5))
SELECT STREAM * FROM TABLE(GROUP_RANK(CURSOR(SELECT STREAM I FROM S), 'I', 'R', 'desc', 'asc', 0, 0))
SELECT STREAM * FROM TABLE(RANDOM_CUT_FOREST_WITH_EXPLANATION(CURSOR(SELECT STREAM F FROM S), 2, 10, 50, 2, TRUE))
SELECT STREAM * FROM TABLE(HOTSPOTS(CURSOR(SELECT STREAM I, D FROM S), 10, 2, 2)))";

struct Sample {
  sql::Application application;
  std::string state;
  int64_t saved_at = 0;
};

std::deque<Sample> good_samples() {
  std::deque<Sample> samples;
  for (std::string_view rest = kQueries; !rest.empty();) {
    Sample& sample = samples.emplace_back(Sample{application_of(take_part(rest, '\n'))});
    Run run(sample.application);
    run.feed(kRecords);
    sample.state = run.save();
    sample.saved_at = run.now();
  }
  return samples;
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline::fuzz;
  static const std::deque<Sample> samples = good_samples();
  FuzzedDataProvider input(data, size);
  const Sample& sample = samples[input.ConsumeIntegralInRange<size_t>(0, samples.size() - 1)];
  std::string state = sample.state;
  for (int edits = 0; edits < 4 && input.remaining_bytes() > 0; ++edits) edit_bytes(state, input);
  Run run(sample.application, sample.saved_at);
  attempt([&] {
    run.restore(state);
    run.feed(kRecords);
    run.feed(kRecords);
    run.finish();
  });
  return 0;
}
