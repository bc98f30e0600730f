#pragma once

#include <string_view>
#include <utility>

namespace lagline {

/// Finds where a JSON array or object ends while it is still arriving. It does not check what lies between.
class JsonScanner {
 public:
  /// As MsgpackScanner::scan(). `bytes` must start with [ or {.
  size_t scan(std::string_view bytes) {
    while (scanned_ < bytes.size()) {
      const char c = bytes[scanned_++];
      if (c == '"') {
        in_string_ = !in_string_;
      } else if (in_string_) {
        scanned_ += c == '\\' ? 1 : 0;
      } else if (c == '[' || c == '{') {
        ++depth_;
      } else if ((c == ']' || c == '}') && --depth_ == 0) {
        return std::exchange(scanned_, 0);
      }
    }
    return 0;
  }

 private:
  size_t scanned_ = 0;
  size_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace lagline
