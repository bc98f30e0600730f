#pragma once

#include <array>

#include "formats/text.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// Keeps a cell from being run as a formula when its file is opened in a spreadsheet.
struct FormulaGuard {
  bool is_on = true;

  static void describe(Schema<FormulaGuard>& s) {
    s.option("escape_formulas", &FormulaGuard::is_on)
        .defaults_to("true")
        .help("Put ' before a cell that starts with =, +, - or @, unless it is a number or a lone sign.");
  }

  /// What must go before `cell`.
  [[nodiscard]] std::string_view prefix_for(std::string_view cell) const {
    constexpr std::array<std::string_view, 8> kSigns{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    // Spreadsheets may drop these before they look at the cell.
    cell.remove_prefix(std::min(cell.find_first_not_of(" \t\r\n\""), cell.size()));
    const auto starts_it = [&](std::string_view sign) { return cell.starts_with(sign) && cell != sign; };
    if (!is_on || std::ranges::none_of(kSigns, starts_it)) return "";
    const bool is_number = (is_digit(cell[1]) || cell[1] == '.') && parse_real(cell);
    return is_number ? "" : "'";
  }
};

}  // namespace lagline
