#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline {

/// Appends `bytes` as one gzip member. Members in a row are a valid gzip file.
void append_gzip(std::string& out, std::string_view bytes);
void append_zlib(std::string& out, std::string_view bytes);

constexpr Failure kUnpacksTooLarge{"it unpacks to more than the size limit"};

/// Unpacks, a part at a time, any number of gzip members or zlib streams, which are what HTTP calls deflate.
class Inflater {
 public:
  /// Beyond `limit` bytes it gives up with kUnpacksTooLarge.
  Inflater(std::string_view packed, size_t limit);
  ~Inflater();

  /// Appends to `out` until that has `size` bytes or nothing is left, and returns whether anything may be.
  Result<bool> fill(std::string& out, size_t size);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Appends all that `packed` holds, and returns its size. A failure leaves `out` as it was.
Result<size_t> append_inflated(std::string& out, std::string_view packed, size_t limit);

}  // namespace lagline
