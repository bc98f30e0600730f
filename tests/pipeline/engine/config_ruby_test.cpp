#include <sys/utsname.h>

#include <cstdlib>

#include "pipeline/engine/config_file.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

Parameter parameter(const std::string& value) {
  setenv("LAGLINE_TEST_PORT", "8080", 1);
  setenv("LAGLINE_TEST_EMPTY", "", 1);
  const Config config = load_config({"f.conf", "<source>\n  key " + value + "\n</source>\n"}, ManualClock());
  if (!config.faults.empty()) throw_all(config.faults);
  return config.root.sections.at(0).parameters.at(0);
}

std::string text_of(const std::string& value) { return parameter(value).value; }

TEST_CASE("#{...} reads the environment, with or without a default") {
  CHECK(text_of(R"("port #{ENV["LAGLINE_TEST_PORT"]}#{ENV['LAGLINE_TEST_UNSET']}")") == "port 8080");
  CHECK(text_of(R"("#{ENV['LAGLINE_TEST_UNSET'] || 24224}")") == "24224");
  CHECK(text_of(R"("#{ENV['LAGLINE_TEST_EMPTY'] || 'text'}")").empty());
  CHECK(text_of(R"("#{ENV.fetch('LAGLINE_TEST_UNSET', false)}")") == "false");
  CHECK(text_of(R"(["#{ENV.fetch('LAGLINE_TEST_PORT').to_i + 1}"])") == R"(["8081"])");
}

TEST_CASE("#{...} knows the machine, the worker, the clock and files") {
  utsname machine{};
  REQUIRE(uname(&machine) == 0);
  CHECK(text_of(R"("#{hostname} #{Socket.gethostname} #{worker_id + '!'}")") ==
        fmt::format("{0} {0} 0!", machine.nodename));
  CHECK(text_of(R"("#{Time.now.utc.iso8601}")") == "2021-01-01T00:00:00Z");
  const TempDir dir;
  dir.write("token", "secret\n");
  CHECK(text_of("\"#{File.read(File.join('" + dir.path().native() + "', 'token')).strip}\"") == "secret");
  CHECK(text_of("\"#{File.exist?('" + dir / "token" + "')} #{File.exist?('" + dir / "none" + "')}\"") == "true false");
}

TEST_CASE("use_nil and use_default stand for the whole value, but only if they are reached") {
  CHECK(parameter(R"("a#{ENV['LAGLINE_TEST_UNSET'] || use_nil}b")").kind == Parameter::Kind::Nil);
  CHECK(parameter(R"("#{(ENV['LAGLINE_TEST_UNSET'] || use_default).to_i rescue 1}")").kind == Parameter::Kind::Default);
  CHECK(parameter(R"("#{ENV['LAGLINE_TEST_PORT'] || use_nil}")").kind == Parameter::Kind::Text);
}

TEST_CASE("raising SetNil or SetDefault is the same") {
  CHECK(parameter(R"("#{ENV['LAGLINE_TEST_UNSET'] || raise(SetNil)}")").kind == Parameter::Kind::Nil);
  CHECK(parameter(R"("#{ENV['LAGLINE_TEST_UNSET'] or raise SetDefault}")").kind == Parameter::Kind::Default);
  CHECK(parameter(R"("#{raise Fluent::SetDefault.new rescue 1}")").kind == Parameter::Kind::Default);
  CHECK(text_of(R"("#{raise SetDefault unless ENV['LAGLINE_TEST_PORT']; 1}")") == "1");
}

TEST_CASE("in #{...} an unknown name is a fault only if it is reached") {
  for (const char* unknown : {"localhost", "my-host.local", "Unknown.name", "look_up(1)", "'a'.nope", "'a'.size(1)"}) {
    const auto value = [&](std::string_view variable) {
      return fmt::format("\"#{{ENV['{}'] || {}}}\"", variable, unknown);
    };
    CHECK(text_of(value("LAGLINE_TEST_PORT")) == "8080");
    CHECK(error_of([&] { parameter(value("LAGLINE_TEST_UNSET")); }).starts_with("f.conf:2:"));
  }
  CHECK(text_of(R"("#{ENV['LAGLINE_TEST_UNSET']&.nope}")").empty());
  CHECK(text_of(R"("#{localhost rescue 'x'}")") == "x");
  // Ruby may know these, so to go on with the fallback could give a wrong value.
  CHECK(error_of([] { parameter(R"("#{Etc.nprocessors rescue 1}")"); }).ends_with("unknown constant Etc"));
  CHECK(text_of(R"("#{Dir.pwd}")") == std::filesystem::current_path());
}

TEST_CASE("a fault in #{...} stops the load, with its place") {
  CHECK(error_of([] { parameter(R"("#{hostnme}")"); }) ==
        "f.conf:2:10: undefined variable or method 'hostnme'; did you mean hostname?");
  CHECK(error_of([] { parameter(R"("#{ENV.fetch('LAGLINE_TEST_UNSET')}")"); }) ==
        "f.conf:2:14: key not found: \"LAGLINE_TEST_UNSET\"");
  CHECK(error_of([] { parameter(R"("#{Socket.gethostnam}")"); }) ==
        "f.conf:2:17: undefined method 'gethostnam' for Socket; did you mean gethostname?");
}

}  // namespace
}  // namespace lagline::test
