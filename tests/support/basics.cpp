#include "tests/support/basics.h"

#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline::test {
namespace {

void put(const std::filesystem::path& path, std::string_view text, std::ios::openmode mode) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, mode | std::ios::binary) << text;
}

}  // namespace

std::string noise(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string text(size, ' ');
  uint64_t bits = 0;
  for (size_t i = 0; i < size; ++i, bits >>= 6) {
    if (i % 10 == 0) bits = random();
    text[i] = static_cast<char>((bits % 2 == 0 ? 'A' : 'a') + bits / 2 % 32 % 26);
  }
  return text;
}

Instant at(std::string_view iso8601) {
  const Result<Moment> time = parse_iso8601(iso8601, TimeZone::utc());
  if (!time) fail("{}: {}", iso8601, time.reason());
  return *time->instant();
}

Value parse_json(std::string_view text, Arena& arena) {
  const Result<Value> value = JsonReader().read(text, arena);
  if (!value) fail("{}: {}", text, value.reason());
  return *value;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

Lines split_lines(std::string_view text) {
  const auto parts = split(text, '\n');
  return {parts.begin(), parts.end() - (parts.back().empty() ? 1 : 0)};
}

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "lagline-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void TempDir::write(std::string_view name, std::string_view text) const { put(path_ / name, text, std::ios::trunc); }
void TempDir::append(std::string_view name, std::string_view text) const { put(path_ / name, text, std::ios::app); }

std::string TempDir::read(std::string_view name) const {
  std::ostringstream text;
  text << std::ifstream(path_ / name, std::ios::binary).rdbuf();
  return text.str();
}

Lines ask_oracle(std::string_view interpreter, std::string_view script, const Lines& questions) {
  const TempDir dir;
  std::string input;
  for (const std::string& question : questions) input += question + '\n';
  dir.write("in", input);
  const std::string command = fmt::format("{} '{}/tests/oracles/{}' <'{}' >'{}'", interpreter, LAGLINE_SOURCE_DIR,
                                          script, dir / "in", dir / "out");
  REQUIRE_MESSAGE(std::system(command.c_str()) == 0, command);
  Lines answers = split_lines(dir.read("out"));
  REQUIRE(answers.size() == questions.size());
  return answers;
}

}  // namespace lagline::test

doctest::String doctest::StringMaker<lagline::test::Lines>::convert(const lagline::test::Lines& lines) {
  std::string text = "[";
  for (const std::string& line : lines) text += "\n    " + line;
  return (text + "]").c_str();
}
