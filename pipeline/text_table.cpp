#include "pipeline/text_table.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {

void append_table(std::string& out, const std::vector<TableRow>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], utf8_length(row[i]));
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - utf8_length(row[i]), ' ');
      line += alignment[i] == 'r' ? padding + row[i] : row[i] + padding;
      line += "  ";
    }
    out.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
}

}  // namespace lagline
