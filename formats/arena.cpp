#include "formats/arena.h"

#include <algorithm>

namespace lagline {
namespace {

// Blocks double, so that a batch of one record stays small and a full one needs few allocations.
constexpr size_t kFirstBlock = 1024;
constexpr size_t kLargestBlock = 64 * 1024;

}  // namespace

std::byte* Arena::allocate_block(size_t bytes) {
  if (bytes > kLargestBlock / 2) {
    bytes_held_ += bytes;
    return full_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
  }
  if (current_) full_.push_back(std::move(current_));
  current_size_ = std::clamp(2 * std::max(bytes_held_, bytes), kFirstBlock, kLargestBlock);
  current_ = std::make_unique_for_overwrite<std::byte[]>(current_size_);
  bytes_held_ += current_size_;
  free_ = {current_.get() + bytes, current_size_ - bytes};
  return current_.get();
}

void Arena::clear() {
  full_.clear();
  free_ = {current_.get(), current_size_};
  bytes_held_ = current_size_;
}

}  // namespace lagline
