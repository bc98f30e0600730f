#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "formats/instant.h"

namespace lagline {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian, and copied as they are");

constexpr size_t kLongestVarint = 10;

/// Writes a LEB128 varint, and returns its end.
[[gnu::always_inline]] inline char* put_varint(char* out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out = static_cast<char>(number);
  return out + 1;
}

constexpr size_t varint_size(uint64_t number) { return (std::bit_width(number | 1) + 6) / 7; }
constexpr uint64_t zigzag(int64_t number) {
  return (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
}

/// Builds a stored form from fixed-width numbers, LEB128 varints and length-prefixed text.
class ByteWriter {
 public:
  ByteWriter() = default;
  ByteWriter(ByteWriter&& other) noexcept { *this = std::move(other); }
  ByteWriter& operator=(ByteWriter&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  template <class Number>
  void fixed(Number number) {
    static_assert(std::is_arithmetic_v<Number>);
    std::memcpy(extend(sizeof number), &number, sizeof number);
  }
  /// Replaces a fixed-width number that was written at `offset`.
  template <class Number>
  void overwrite(size_t offset, Number number) {
    std::memcpy(data_.get() + offset, &number, sizeof number);
  }
  [[gnu::always_inline]] void varint(uint64_t number) { keep_until(put_varint(room(kLongestVarint), number)); }
  void signed_varint(int64_t number) { varint(zigzag(number)); }
  void raw(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }
  void text(std::string_view text) {
    varint(text.size());
    raw(text);
  }

  /// Returns space for up to `bytes` more. Call keep_until() afterwards with the end of what was written.
  [[gnu::always_inline]] char* room(size_t bytes) {
    if (capacity_ - size_ < bytes) [[unlikely]] {
      reserve(2 * (size_ + bytes));
    }
    return data_.get() + size_;
  }
  void keep_until(const char* end) { size_ = end - data_.get(); }

  /// Lets `write(start, limit)` fill the spare capacity. It returns the end of what it wrote, or null to be called
  /// again with more space.
  template <class Write>
  void write_into_room(Write write) {
    char* end = nullptr;
    while ((end = write(data_.get() + size_, data_.get() + capacity_)) == nullptr) reserve(2 * capacity_ + 64);
    size_ = end - data_.get();
  }

  void reserve(size_t capacity);
  void shrink_to_fit();
  void clear() { size_ = 0; }
  void truncate(size_t size) { size_ = size; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }
  [[nodiscard]] std::string str() const { return std::string(view()); }

 private:
  char* extend(size_t bytes) {
    char* const start = room(bytes);
    size_ += bytes;
    return start;
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// Reads what a ByteWriter wrote. Reading past the end throws Error.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <class Number>
  [[gnu::always_inline]] Number fixed() {
    Number number;
    std::memcpy(&number, raw(sizeof number).data(), sizeof number);
    return number;
  }
  [[gnu::always_inline]] uint64_t varint() {
    const uint64_t first = fixed<uint8_t>();
    return first < 0x80 ? first : long_varint(first);
  }
  [[gnu::always_inline]] int64_t signed_varint() {
    const uint64_t bits = varint();
    return static_cast<int64_t>(bits >> 1) ^ -static_cast<int64_t>(bits & 1);
  }
  int64_t signed_within(int64_t least, int64_t most) {
    const int64_t number = signed_varint();
    if (number < least || number > most) malformed();
    return number;
  }
  /// Reads a wall-clock time in ns, range-checked so that sums and differences of such times cannot overflow.
  Instant clock_reading() { return instant_from_nanos(signed_within(0, epoch_nanos(kLatestClockReading))); }
  /// Reads a count of items that take at least one byte each, checked so that it is safe to allocate for them.
  size_t count() {
    const uint64_t number = varint();
    if (number > rest_.size()) malformed();
    return number;
  }
  [[gnu::always_inline]] std::string_view raw(size_t size) {
    if (size > rest_.size()) malformed();
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }
  [[gnu::always_inline]] std::string_view text() { return raw(varint()); }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[noreturn]] static void malformed();

 private:
  [[gnu::always_inline]] uint64_t long_varint(uint64_t first) {
    uint64_t number = first & 0x7F;
    for (int shift = 7; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      number |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return number;
    }
    malformed();
  }

  std::string_view rest_;
};

}  // namespace lagline
