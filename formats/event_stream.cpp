#include "formats/event_stream.h"

#include <zlib.h>

namespace lagline {

std::string event_stream_message(std::initializer_list<std::pair<std::string_view, std::string_view>> headers,
                                 std::string_view payload) {
  constexpr char kStringType = 7;
  constexpr size_t kOverhead = 16;  // two sizes and two checksums
  const auto append_number = [](std::string& out, size_t number, int bytes) {
    while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
  };
  const auto append_checksum = [&](std::string& out) {
    append_number(out, crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size()), 4);
  };

  std::string head;
  for (const auto& [name, value] : headers) {
    append_number(head, name.size(), 1);
    head.append(name).push_back(kStringType);
    append_number(head, value.size(), 2);
    head += value;
  }
  const size_t size = kOverhead + head.size() + payload.size();
  std::string message;
  message.reserve(size);
  append_number(message, size, 4);
  append_number(message, head.size(), 4);
  append_checksum(message);
  append_checksum(message.append(head).append(payload));
  return message;
}

}  // namespace lagline
