#include "pipeline/latency/report_table.h"
#include "pipeline/plugin/formatter.h"

namespace lagline {
namespace {

struct TableFormat final : Formatter {
  static void describe(Schema<TableFormat>& s) {
    s.summary("The latency report as a table for people, one for each window. Any other record is a line of JSON.");
  }

  void format(const Batch& batch, std::string& out) const override { append_report_tables(out, batch.records); }
};

const Register<TableFormat> registered{"table"};

}  // namespace
}  // namespace lagline
