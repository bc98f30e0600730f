#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace lagline {

/// Compresses a long text part by part, into one gzip member or one zstd frame. Some readers stop after the first.
class Compressor {
 public:
  static std::unique_ptr<Compressor> gzip();
  static std::unique_ptr<Compressor> zstd();

  virtual ~Compressor() = default;

  /// Appends as much as is ready.
  void add(std::string& out, std::string_view bytes) { compress(out, bytes, false); }
  void finish(std::string& out) { compress(out, {}, true); }

 private:
  virtual void compress(std::string& out, std::string_view bytes, bool is_last) = 0;
};

}  // namespace lagline
