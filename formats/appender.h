#pragma once

#include <array>
#include <string>

#include "formats/short_copy.h"

namespace lagline {

/// Buffers many small appends to a string, to avoid a size check for each. The string gets them at flush().
class Appender {
 public:
  static constexpr size_t kMaxAtOnce = 256;

  explicit Appender(std::string& out) : out_(out) {}
  Appender(const Appender&) = delete;

  /// Returns space for up to kMaxAtOnce bytes. Call keep_until() afterwards with the end of what was written.
  [[gnu::always_inline]] char* room() {
    if (next_ > buffer_.end() - kMaxAtOnce) flush();
    return next_;
  }
  void keep_until(char* end) { next_ = end; }

  /// `write(start)` fills the room, and returns its end.
  template <class Write>
  [[gnu::always_inline]] void write(Write write) {
    keep_until(write(room()));
  }
  [[gnu::always_inline]] void add(char c) {
    write([c](char* at) { return &(*at = c) + 1; });
  }
  [[gnu::always_inline]] void add(std::string_view text) {
    if (text.size() <= kMaxAtOnce) return write([text](char* at) { return copy_short(at, text); });
    flush();
    out_ += text;
  }

  void flush() {
    out_.append(buffer_.data(), next_ - buffer_.data());
    next_ = buffer_.data();
  }

 private:
  std::string& out_;
  std::array<char, 8 * kMaxAtOnce> buffer_;
  char* next_ = buffer_.data();
};

}  // namespace lagline
