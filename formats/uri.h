#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Percent-encodes all but letters, digits, -._~ and the characters in `kept`.
std::string uri_encode(std::string_view text, std::string_view kept = {});

}  // namespace lagline
