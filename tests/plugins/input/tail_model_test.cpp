// Random writes, rotations, compressions, crashes, and restarts with an edited config.
// The model is the list of lines written: each must arrive once.
// With multiline, it is the list of records, and each must arrive once and whole.

#include <algorithm>
#include <random>

#include "formats/encoding.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// What goes before and after a rotation's number.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kCountingSchemes{
    {{"app.log.", ""}, {"app.", ".log"}, {"old/app.log.", ""}}};

class Scenario : TailRig {
 public:
  Scenario(uint32_t seed, bool multiline) : random_(seed), multiline_(multiline) {
    if (multiline && one_in(3)) encoding_.emplace("UTF-16LE");
    write("app.log", "");
    fs::create_directory(log("old"));
    options_ = fmt::format("{}\n{}\n{}\n{}", multiline ? "multiline_flush_interval 1h" : "",
                           one_in(3) ? "enable_stat_watcher false" : "", one_in(3) ? "read_lines_limit 2" : "",
                           encoding_ ? "from_encoding UTF-16LE" : "");
    edit_config();
    resume();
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
    tell("end");
    INFO(whole_log);
    CHECK(missing == Lines{});
    CHECK(extra == Lines{});
    CHECK(logged("is lost") == 0);
  }

 private:
  /// Adds to what a failure prints.
  void tell(std::string_view step) { whole_log += fmt::format("{}{} at line {}\n", take_log(), step, written_.size()); }

  void edit_config() {
    last_config = config(
        fmt::format("{}\npath $DIR/{}logs/app{}\ntag {}\n{}", options_, one_in(3) ? "./" : "", one_in(2) ? "*" : ".log",
                    random_() % 2, one_in(2) ? "" : fmt::format("pos_file $DIR/{}.pos", random_() % 2)),
        multiline_ ? "@type multiline\nformat_firstline /^\\d/\nformat1 /(?<text>.*)/" : "@type none");
    if (!one_in(3)) last_config.erase(last_config.find("@id in"), 6);
    tell(last_config.substr(0, last_config.find("<parse>")));
  }

  [[nodiscard]] std::string rotation(int number) const {
    return fmt::format("{}{}{}", scheme_.first, number, scheme_.second);
  }

  /// As logrotate does, with delaycompress or without.
  void compress_a_rotation() {
    if (compression_ == 0 || rotations_ < compression_) return;
    const std::string name = rotation(compression_);
    tell("compress " + name);
    const std::string bytes = gzipped(dir.read(log(name)));
    const size_t cut = random_() % bytes.size();
    write(name + ".gz", bytes.substr(0, cut));
    interrupt();
    append(name + ".gz", bytes.substr(cut));
    interrupt();
    tell("remove " + name);
    remove(name);
  }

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
      const char* ending = compression_ > 0 && n >= compression_ ? ".gz" : "";
      rename(rotation(n) + ending, rotation(n + 1) + ending);
      if (one_in(8)) interrupt();
    }
  }

  void rotate_by_rename() {
    shift_rotations();
    tell("rename");
    rename("app.log", rotation(1));
    interrupt();
    if (one_in(3)) append(rotation(1), next_line());
    write("app.log", "");
    compress_a_rotation();
  }

  void rotate_by_copy() {
    shift_rotations();
    tell("copy");
    const std::string content = dir.read("logs/app.log");
    write(rotation(1), content.substr(0, content.size() / 2));
    interrupt();
    append(rotation(1), content.substr(content.size() / 2));
    interrupt();
    tell("truncate");
    write("app.log", "");
    compress_a_rotation();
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
    if (!running_ && one_in(2)) edit_config();
    if (!std::exchange(running_, !running_)) return resume();
    one_in(4) ? stop() : crash();
  }

  std::mt19937 random_;
  bool multiline_;
  std::pair<std::string_view, std::string_view> scheme_ = kCountingSchemes.at(random_() % kCountingSchemes.size());
  int compression_ = static_cast<int>(random_() % 3);  // the rotation that is compressed, if not 0
  std::string options_;
  std::optional<Encoding> encoding_;
  Lines written_;
  std::string rest_of_line_;
  int rotations_ = 0;
  bool running_ = true;
};

TEST_CASE("every line arrives once, whatever the order of writes, rotations and crashes" *
          doctest::test_suite("tail")) {
  std::vector<uint32_t> seeds{315, 457, 790};  // each once failed
  for (uint32_t seed = 0; seed < 80; ++seed) seeds.push_back(seed);
  for (const uint32_t seed : seeds) {
    CAPTURE(seed);
    Scenario scenario(seed, seed % 2 == 1);
    for (int step = 0; step < 60; ++step) scenario.step();
    scenario.check();
  }
}

}  // namespace
}  // namespace lagline::test
