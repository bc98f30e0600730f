#include "formats/inflating_reader.h"

#include <algorithm>

namespace lagline {
namespace {

// A chunk of Fluent Bit fits.
constexpr size_t kUsualWindow = 2 << 20;

}  // namespace

void InflatingReader::open(std::string_view bytes, std::optional<Compression> compression, size_t limit) {
  close();
  if (compression) {
    inflater_.emplace(bytes, *compression, limit);
  } else {
    rest_ = bytes;
  }
}

void InflatingReader::close() {
  rest_ = {};
  inflater_.reset();
  window_.clear();
  if (window_.capacity() > kUsualWindow) window_.shrink_to_fit();
}

std::optional<Failure> InflatingReader::refill() {
  if (!inflater_) return std::nullopt;
  const size_t size = std::max(kUsualWindow, rest_.size() == window_.size() ? 2 * window_.size() : window_.size());
  window_.erase(0, window_.size() - rest_.size());
  window_.reserve(size);
  const Result<bool> more = inflater_->fill(window_, size);
  rest_ = window_;
  if (!more) return more.failure();
  if (!*more) inflater_.reset();
  return std::nullopt;
}

}  // namespace lagline
