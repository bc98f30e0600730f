// The two libraries that run regular expressions, each behind one small class.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "formats/regex.h"

struct pcre2_real_code_8;
struct re_pattern_buffer;

namespace lagline {

/// PCRE2, which compiles a pattern to machine code.
class Pcre2Pattern {
 public:
  enum class Subjects { Bytes, Utf8 };

  /// Throws Error with the library's reason. For Ruby's dialect, ^ and $ match at line breaks.
  Pcre2Pattern(std::string_view pattern, const Regex::Options& options, Subjects subjects);

  /// A subject for Utf8 must be valid from `from` on.
  Regex::Outcome search(std::string_view subject, size_t from, GroupBounds& bounds) const;

  [[nodiscard]] size_t group_count() const { return group_count_; }
  [[nodiscard]] std::vector<Regex::NamedGroup> named_groups() const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  size_t group_count_ = 0;
  bool is_machine_code_ = false;
};

/// Oniguruma, from which Ruby's own engine descends. It is several times slower than PCRE2.
class OnigurumaPattern {
 public:
  /// Throws Error with the library's reason.
  OnigurumaPattern(std::string_view pattern, const Regex::Options& options);

  /// The subject must be valid UTF-8. The search gives up after about the work that Ruby does in a second.
  Regex::Outcome search(std::string_view subject, size_t from, GroupBounds& bounds) const;

  [[nodiscard]] size_t group_count() const;

 private:
  std::shared_ptr<re_pattern_buffer> code_;
};

/// Lets a unique_ptr own what a C library made.
template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};

}  // namespace lagline
