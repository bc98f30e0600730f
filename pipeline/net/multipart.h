#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline {

/// The names and values of a body of the type multipart/form-data.
Result<std::vector<std::pair<std::string, std::string>>> multipart_fields(std::string_view content_type,
                                                                          std::string_view body);

}  // namespace lagline
