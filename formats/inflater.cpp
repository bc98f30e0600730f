#include "formats/inflater.h"

#include <algorithm>
#include <array>

namespace lagline {

Result<bool> Inflater::fill(std::string& out, size_t size) {
  constexpr size_t kLargestInput = 1 << 30;
  for (std::array<char, 32 << 10> block; has_more_ && out.size() < size;) {
    std::string_view input = rest_.substr(0, kLargestInput);
    const size_t offered = input.size();
    const auto [made, fault] =
        decompressor_->run(input, std::span(block).first(std::min(block.size(), size - out.size())));
    if (!fault.empty()) {
      return Failure{format_ == Compression::Zstd ? "it is not zstd data, or is damaged"
                                                  : "it is not gzip or zlib data, or is damaged"};
    }
    if (made > room_) return kDecompressedTooLarge;
    room_ -= made;
    out.append(block.data(), made);
    rest_.remove_prefix(offered - input.size());
    has_more_ = !rest_.empty() || !decompressor_->is_complete();
    if (has_more_ && made == 0 && input.size() == offered) return Failure{"the compressed data is cut short"};
  }
  return has_more_;
}

Result<size_t> append_inflated(std::string& out, std::string_view compressed, size_t limit) {
  const size_t start = out.size();
  const Result<bool> filled = Inflater(compressed, Compression::Gzip, limit).fill(out, SIZE_MAX);
  if (filled) return out.size() - start;
  out.resize(start);
  return filled.failure();
}

}  // namespace lagline
