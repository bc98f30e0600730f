#pragma once

// AWS's framing of a stream of events, under the type application/vnd.amazon.eventstream.

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace lagline {

/// One message. A header's name may take 255 bytes, and its value 32,767.
std::string event_stream_message(std::initializer_list<std::pair<std::string_view, std::string_view>> headers,
                                 std::string_view payload);

}  // namespace lagline
