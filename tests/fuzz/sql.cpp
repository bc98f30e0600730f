// SQL, compiled and run over a few rows. After a form feed, the input has further records, a line each.

#include "pipeline/sql/adhoc/ad_hoc_query.h"
#include "tests/fuzz/sql_run.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  using namespace lagline::fuzz;
  std::string_view rest = text_of(data, size);
  const std::string_view code = take_part(rest, '\f');
  attempt([&] {
    const sql::Application application = application_of(code);
    Run run(application);
    run.feed(kRecords);
    run.restart();
    run.feed(rest);
    run.finish();
  });
  attempt([&] {
    sql::AdHocQuery query(code, {"-e", 1, 1}, {true, kNow, kStateLimit, [](std::string_view) {}});
    JsonReader reader;
    Arena arena;
    for (std::string_view lines : {kRecords, rest}) {
      while (!lines.empty() && !query.is_complete()) {
        const Result<Value> record = reader.read(take_part(lines, '\n'), arena);
        try {
          if (record && record->is_object()) query.push(*record, epoch_millis(kNow));
        } catch (const sql::RowError&) {
          // It is left out.
        }
      }
    }
    query.finish([](const sql::RowError&) {});
  });
  return 0;
}
