#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lagline {

/// Allocates memory that is freed all at once. Moving the arena does not move what it has allocated.
class Arena {
 public:
  /// Uninitialised room for `count` objects.
  template <class T>
  T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const size_t bytes = (count * sizeof(T) + kAlignment - 1) & ~(kAlignment - 1);
    if (bytes > free_.size()) return reinterpret_cast<T*>(allocate_block(bytes));
    std::byte* start = free_.data();
    free_ = free_.subspan(bytes);
    return reinterpret_cast<T*>(start);
  }

  std::string_view copy(std::string_view text) {
    if (text.empty()) return "";
    return {static_cast<char*>(std::memcpy(allocate<char>(text.size()), text.data(), text.size())), text.size()};
  }

  template <class T>
  std::span<T> copy(std::span<const T> items) {
    T* start = allocate<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), start);
    return {start, items.size()};
  }

  /// Frees everything, but keeps the newest block for the next use.
  void clear();

  [[nodiscard]] size_t bytes_held() const { return bytes_held_; }

 private:
  static constexpr size_t kAlignment = 8;

  std::byte* allocate_block(size_t bytes);

  std::unique_ptr<std::byte[]> current_;
  size_t current_size_ = 0;
  std::span<std::byte> free_;
  std::vector<std::unique_ptr<std::byte[]>> full_;
  size_t bytes_held_ = 0;
};

}  // namespace lagline
