#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lagline {

using TableRow = std::vector<std::string>;

/// Appends rows in aligned columns. `alignment` has an l or an r for each column.
void append_table(std::string& out, const std::vector<TableRow>& rows, std::string_view alignment);

}  // namespace lagline
