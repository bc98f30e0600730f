#pragma once

#include <doctest/doctest.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/time/clock.h"
#include "formats/value.h"

namespace lagline::test {

using Lines = std::vector<std::string>;

/// The time that an ISO 8601 text names; UTC unless it says otherwise.
Instant at(std::string_view iso8601);

Value parse_json(std::string_view text, Arena& arena);

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

Lines split_lines(std::string_view text);

/// Letters that do not compress, so that they take their size on disk.
std::string noise(size_t size, uint64_t seed);

/// True in a build with sanitizers, where a long test should try fewer cases.
inline bool is_sanitized() { return std::getenv("LAGLINE_SANITIZED") != nullptr; }

/// A clock that moves only when told to.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(Instant start = at("2021-01-01T00:00:00Z")) : now_(start) {}

  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] Duration uptime() const override { return uptime_; }
  [[nodiscard]] std::string boot_id() const override { return std::to_string(boots_); }

  /// Steps the wall clock, while no time passes.
  void set(Instant time) { now_ = time; }
  /// Lets time pass.
  void advance(Duration by) {
    now_ = now() + by;
    uptime_ = uptime() + by;
  }
  void reboot() {
    uptime_ = Duration::zero();
    ++boots_;
  }

 private:
  std::atomic<Instant> now_;
  std::atomic<Duration> uptime_{};
  std::atomic<int> boots_ = 0;
};

/// A new folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }

  /// These create missing folders.
  void write(std::string_view name, std::string_view text) const;
  void append(std::string_view name, std::string_view text) const;
  [[nodiscard]] std::string read(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

/// Runs a script of tests/oracles with `interpreter`, feeds it `questions` a line each, and returns its lines.
Lines ask_oracle(std::string_view interpreter, std::string_view script, const Lines& questions);

}  // namespace lagline::test

template <>
struct doctest::StringMaker<lagline::test::Lines> {
  static String convert(const lagline::test::Lines& lines);
};
