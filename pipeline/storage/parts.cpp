#include "pipeline/storage/parts.h"

#include "pipeline/storage/frame.h"

namespace lagline {

void write_part(ByteWriter& out, std::string_view start, std::string_view rest) {
  const size_t at = out.size();
  out.fixed(static_cast<uint32_t>(start.size() + rest.size()));
  out.fixed(uint32_t{0});
  out.raw(start);
  out.raw(rest);
  out.overwrite(at + sizeof(uint32_t), short_checksum(out.view().substr(at + kPartHeaderSize)));
}

size_t size_of_intact_part(std::string_view bytes) {
  if (bytes.size() < kPartHeaderSize) return 0;
  ByteReader in(bytes);
  const auto size = in.fixed<uint32_t>();
  const auto check = in.fixed<uint32_t>();
  return size <= in.rest().size() && short_checksum(in.raw(size)) == check ? kPartHeaderSize + size : 0;
}

SalvagedParts::SalvagedParts(std::string_view payload) {
  while (!payload.empty()) {
    size_t gap = 0;
    size_t part = 0;
    while (gap < payload.size() && (part = size_of_intact_part(payload.substr(gap))) == 0) ++gap;
    if (gap > 0) gaps.push_back(payload.substr(0, gap));
    parts += payload.substr(gap, part);
    payload.remove_prefix(gap + part);
  }
}

}  // namespace lagline
