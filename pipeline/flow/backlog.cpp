#include "pipeline/flow/backlog.h"

#include "formats/record.h"
#include "formats/text.h"

namespace lagline {

void write_backlog(const Backlog& backlog, Duration age, Record& out) {
  const auto known_amount = [](uint64_t amount) { return amount > 0 ? Value::count(amount) : Value(); };
  out.set_text("place", backlog.place);
  out.append("age_ms", Value::integer(to_millis(age)));
  out.append("records", known_amount(backlog.records));
  out.append("bytes", known_amount(backlog.bytes));
}

std::string describe_holder(std::string_view output) {
  return output.empty() ? "the memory limit" : "output " + printable(output);
}

}  // namespace lagline
