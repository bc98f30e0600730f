#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lagline::systemd {

/// An entry is read if it fits any one of these, or if there are none. Each is a list of FIELD=value. The entry needs
/// every field that the list names, with one of the values given for it.
using Matches = std::vector<std::vector<std::string>>;

/// Reads a JSON array of objects, or one object. Throws Error.
Matches parse_matches(std::string_view json);

}  // namespace lagline::systemd
