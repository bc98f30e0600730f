#pragma once

#include <optional>
#include <random>

#include "tests/support/basics.h"

namespace lagline::test {

/// A row of the input S (SIDE INTEGER, K INTEGER, V INTEGER).
struct Event {
  int64_t time;
  int side;
  int key;
  std::optional<int> value;
};

/// Rows in time order, with ties, gaps, NULLs and few keys. Times are multiples of 250 ms, so they fall on edges.
std::vector<Event> random_events(std::mt19937_64& random, size_t count);

struct TimedRecord {
  int64_t time;
  std::string json;
};

/// Runs the pumps in `sql` over records, and gives the rows of OUT, each as "ROWTIME value value ...". Before each
/// record for which `restart` says so, the program is saved and a new one restored.
Lines run_sql(std::string_view sql, const std::vector<TimedRecord>& records, const std::function<bool()>& restart = {});

/// The same for a query over S.
Lines run_select(std::string_view select, const std::vector<Event>& events, const std::function<bool()>& restart = {});

}  // namespace lagline::test
