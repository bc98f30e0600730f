// What the reference and conf/ show must be true.

#include "pipeline/engine/config_file.h"
#include "pipeline/engine/topology.h"
#include "pipeline/os/glob.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

std::string run_example(const PluginType& type, const Example& example) {
  Rig rig;
  const std::string options = fmt::format("@type {}\n{}\n", type.name, example.config);
  const std::string capture = R"(
    <match **>
      @type capture
    </match>
  )";
  if (type.kind == PluginKind::Parser) {
    rig.dir.write("in.log", fmt::format("{}\n", example.in));
    rig.start(fmt::format(R"(
      <source>
        @type tail
        path $DIR/in.log
        read_from_head true
        tag app
        <parse>
          {}
        </parse>
      </source>
      {}
    )",
                          options, capture));
    return rig.take_records().at(0);
  }
  const bool is_filter = type.kind == PluginKind::Filter;
  const std::string formatting = fmt::format(R"(
    <match **>
      @type stdout
      <format>
        {}
      </format>
    </match>
  )",
                                             options);
  rig.start(R"(
    <source>
      @type feed
    </source>
  )" + (is_filter ? "<filter **>\n" + options + "</filter>\n" + capture : formatting));
  rig.feed("app", {std::string(example.in)});
  return is_filter ? rig.take_records().at(0) : rig.take_printed();
}

TEST_CASE("every plugin's examples give what they say") {
  for (const PluginType& type : plugin_types()) {
    for (const Example& example : type.describe().examples) {
      CHECK_MESSAGE(run_example(type, example) == std::string(example.out), std::string(type.name));
    }
  }
}

TEST_CASE("every config in conf/ loads without a warning") {
  Rig rig;
  const std::vector<std::string> configs = expand_glob(escape_glob(LAGLINE_SOURCE_DIR) + "/conf/**/*.conf");
  CHECK(!configs.empty());
  for (const std::string& path : configs) {
    CHECK(error_of([&] { const Topology loaded(load_config_file(path, rig.clock), Host::system()); }) == "no error");
    CHECK(rig.take_log().empty());
  }
}

}  // namespace
}  // namespace lagline::test
