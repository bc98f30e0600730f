#include "pipeline/latency/report_table.h"

#include <algorithm>
#include <map>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/latency/diagnosis.h"
#include "pipeline/text_table.h"

namespace lagline {
namespace {

// Filters may have changed a row, so nothing about its shape is taken for granted.

std::span<const Field> fields_at(const Record& row, std::string_view key) {
  const Value value = member(row.object(), key);
  return value.is_object() ? value.fields() : std::span<const Field>();
}

std::string text_at(const Record& row, std::string_view key) { return printable(to_text(member(row.object(), key))); }

std::string p99(const Value& quantiles) {
  const Value millis = member(quantiles, "p99_ms");
  return millis.is_integer() ? describe_millis(millis.as_integer()) : "-";
}

std::string group_of(const Record& row) {
  std::string text;
  for (const Field& field : fields_at(row, "group")) {
    text += (text.empty() ? "" : ", ") + (field.value.is_null() ? "(none)" : printable(to_text(field.value), 40));
  }
  return text.empty() ? "(all)" : text;
}

/// Groups that share a reason, as all do in a stall, share its line. The table itself says enough of an idle one.
void append_reasons(std::string& out, std::span<const Record> rows) {
  constexpr size_t kLongestReason = 1000;
  const auto reason_of = [](const Record& row) { return to_text(member(row.object(), "reason")); };
  std::map<std::string, size_t> sharing;
  for (const Record& row : rows) ++sharing[reason_of(row)];
  for (const Record& row : rows) {
    const std::string reason = reason_of(row);
    const size_t groups = std::exchange(sharing[reason], 0);
    if (reason.empty() || groups == 0 || text_at(row, "status") == "idle") continue;
    const std::string whose = groups > 1        ? fmt::format("{} groups: ", groups)
                              : rows.size() > 1 ? group_of(row) + ": "
                                                : "";
    out += fmt::format("  {}{}\n", whose, printable(reason, kLongestReason));
  }
}

/// Without it, a misnamed field would look like good news.
void append_absent_stamps(std::string& out, std::span<const Record> rows) {
  if (std::ranges::all_of(rows, [](const Record& row) { return text_at(row, "count") == "0"; })) return;
  for (const Field& stamp : fields_at(rows.front(), "min_ts")) {
    const auto lacks_it = [&](const Record& row) {
      return member(member(row.object(), "min_ts"), stamp.key).is_null();
    };
    if (!std::ranges::all_of(rows, lacks_it)) continue;
    out += fmt::format("  No record has the stamp {}, so its hops are not judged; the log says why.\n",
                       printable(stamp.key));
  }
}

void append_window(std::string& out, std::span<const Record> rows) {
  const Record& first = rows.front();
  std::string group_names;
  for (const Field& field : fields_at(first, "group"))
    group_names += (group_names.empty() ? "" : ", ") + printable(field.key);

  TableRow header{group_names.empty() ? "group" : group_names, "status", "records"};
  for (const Field& hop : fields_at(first, "hops")) header.push_back(printable(hop.key));
  header.insert(header.end(), {"total", "slow hop"});

  std::vector<TableRow> table{header};
  for (const Record& row : rows) {
    TableRow& cells = table.emplace_back(TableRow{group_of(row), text_at(row, "status"), text_at(row, "count")});
    for (const Field& hop : fields_at(first, "hops"))
      cells.push_back(p99(member(member(row.object(), "hops"), hop.key)));
    cells.insert(cells.end(), {p99(member(row.object(), "total")), text_at(row, "blame")});
  }
  out += fmt::format("\n{} to {}, 99th percentiles\n", text_at(first, "window_start"), text_at(first, "window_end"));
  append_table(out, table, "ll" + std::string(header.size() - 3, 'r') + "l");
  append_reasons(out, rows);
  append_absent_stamps(out, rows);
}

}  // namespace

void append_report_tables(std::string& out, std::span<const Record> records) {
  while (!records.empty()) {
    const auto window_of = [](const Record& row) {
      return row.find("hops") != nullptr ? text_at(row, "window_start") + text_at(row, "window_end") : "";
    };
    const std::string window = window_of(records.front());
    size_t count = 1;
    if (window.empty()) {
      out += to_json(records.front().object()) + '\n';
    } else {
      while (count < records.size() && window_of(records[count]) == window) ++count;
      append_window(out, records.first(count));
    }
    records = records.subspan(count);
  }
}

}  // namespace lagline
