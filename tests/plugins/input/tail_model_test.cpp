// Random writes, rotations, crashes and restarts. The model is the list of lines written: each must arrive once.
// With multiline, it is the list of records, and each must arrive once and whole.

#include <algorithm>
#include <random>

#include "formats/encoding.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

class Scenario : TailRig {
 public:
  Scenario(uint32_t seed, bool multiline) : random_(seed), multiline_(multiline) {
    if (multiline && one_in(3)) encoding_.emplace("UTF-16LE");
    write("app.log", "");
    follow(fmt::format("path $DIR/logs/app.log{}\n{}\n{}\n{}\n{}", one_in(2) ? "*" : "",
                       one_in(2) ? "pos_file $DIR/app.pos" : "", one_in(3) ? "enable_stat_watcher false" : "",
                       one_in(3) ? "read_lines_limit 2" : "", encoding_ ? "from_encoding UTF-16LE" : ""),
           multiline ? "@type multiline\nformat_firstline /^\\d/\nformat1 /(?<text>.*)/" : "@type none");
  }

  void step() {
    switch (random_() % 12) {
      case 0: return rotate_by_rename();
      case 1: return rotate_by_copy();
      case 2: return stop_or_start();
      case 3:
      case 4: return let_it_work(0s);
      case 5: return let_it_work(one_in(2) ? 1s : 6s);
      case 6: return write_half_a_line();
      default: return write_lines();
    }
  }

  void check() {
    finish_line();
    if (multiline_) append("app.log", encoded("0, which ends the record before it\n"));
    if (!running_) stop_or_start();
    pass(1s);
    pass(1min);
    Lines read = lines();
    std::ranges::sort(read);
    Lines missing;
    Lines extra;
    std::ranges::set_difference(written_, read, std::back_inserter(missing));
    std::ranges::set_difference(read, written_, std::back_inserter(extra));
    INFO(last_config, whole_log);
    CHECK(missing == Lines{});
    CHECK(extra == Lines{});
    CHECK(logged("is lost") == 0);
  }

 private:
  /// Adds to what a failure prints.
  void tell(std::string_view step) { whole_log += fmt::format("{}{} at line {}\n", take_log(), step, written_.size()); }

  bool one_in(uint32_t n) { return random_() % n == 0; }

  [[nodiscard]] std::string encoded(const std::string& text) const {
    std::string bytes;
    if (encoding_) encoding_->from_utf8(bytes, text);
    return encoding_ ? bytes : text;
  }

  std::string next_line() {
    std::string text = fmt::format("{:05}{}", written_.size(), std::string(one_in(8) ? 1500 : 0, '.'));
    while (multiline_ && !one_in(3)) text += fmt::format("\n at {}", random_());
    return encoded(written_.emplace_back(text) + "\n");
  }

  void finish_line() { append("app.log", std::exchange(rest_of_line_, {})); }

  void write_lines() {
    tell("write");
    finish_line();
    for (auto count = 1 + random_() % 4; count > 0; --count) append("app.log", next_line());
  }

  void write_half_a_line() {
    tell("half");
    finish_line();
    const std::string line = next_line();
    const size_t cut = 1 + random_() % (line.size() - 1);
    append("app.log", line.substr(0, cut));
    rest_of_line_ = line.substr(cut);
  }

  void shift_rotations() {
    finish_line();
    for (int n = rotations_++; n > 0; --n) {
      rename(fmt::format("app.log.{}", n), fmt::format("app.log.{}", n + 1));
      if (one_in(8)) interrupt();
    }
  }

  void rotate_by_rename() {
    shift_rotations();
    tell("rename");
    rename("app.log", "app.log.1");
    interrupt();
    if (one_in(3)) append("app.log.1", next_line());
    write("app.log", "");
  }

  void rotate_by_copy() {
    shift_rotations();
    tell("copy");
    const std::string content = dir.read("logs/app.log");
    write("app.log.1", content.substr(0, content.size() / 2));
    interrupt();
    append("app.log.1", content.substr(content.size() / 2));
    interrupt();
    tell("truncate");
    write("app.log", "");
  }

  /// What may happen in the middle of a rotation.
  void interrupt() {
    if (one_in(3)) let_it_work(one_in(2) ? 0s : 1s);
    if (one_in(6)) stop_or_start();
  }

  void let_it_work(Duration time) {
    if (!running_) return;
    tell(fmt::format("pass({})", to_seconds(time)));
    pass(time);
  }

  void stop_or_start() {
    tell(running_ ? "down" : "up");
    if (!std::exchange(running_, !running_)) return resume();
    one_in(4) ? stop() : crash();
  }

  std::mt19937 random_;
  bool multiline_;
  std::optional<Encoding> encoding_;
  Lines written_;
  std::string rest_of_line_;
  int rotations_ = 0;
  bool running_ = true;
};

TEST_CASE("every line arrives once, whatever the order of writes, rotations and crashes" *
          doctest::test_suite("tail")) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    CAPTURE(seed);
    Scenario scenario(seed, seed >= 40);
    for (int step = 0; step < 60; ++step) scenario.step();
    scenario.check();
  }
}

}  // namespace
}  // namespace lagline::test
