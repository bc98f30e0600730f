#pragma once

#include <fmt/core.h>

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lagline {

/// A place in a user's file. Lines and columns count from 1; 0 means unknown.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  [[nodiscard]] std::string to_string() const;
  /// The place reached by reading `text` from here.
  [[nodiscard]] Location after(std::string_view text) const;
};

/// An error that the user can fix. `what()` is the whole message: "file:line:column: cause".
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause) : std::runtime_error(cause), cause_(cause) {}
  Error(Location where, const std::string& cause);

  [[nodiscard]] const std::optional<Location>& where() const { return where_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }

 private:
  std::optional<Location> where_;
  std::string cause_;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_at(const Location& where, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(where, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `action`, and adds `where` to any Error that it throws without a location.
template <class Action>
decltype(auto) located_at(const Location& where, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.where()) throw;
    throw Error(where, error.cause());
  }
}

/// The candidate that `word` most likely meant, if one is close enough.
std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> candidates);

/// "; did you mean X?" for a near miss, else "; expected one of ..." for a short list, else nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates);

/// Why a piece of data was refused. The text is static, so that refusing costs no allocation.
struct Failure {
  std::string_view reason;
};

/// A value or a Failure: for per-record work, where bad input is too common for exceptions.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Failure failure) : reason_(failure.reason) {}

  explicit operator bool() const { return reason_.empty(); }
  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }
  [[nodiscard]] std::string_view reason() const { return reason_; }
  [[nodiscard]] Failure failure() const { return {reason_}; }

 private:
  T value_{};
  std::string_view reason_;
};

}  // namespace lagline
