// SQL, compiled and run over a few rows. After a form feed, the input has further records, a line each.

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
  return 0;
}
