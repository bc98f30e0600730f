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
  const std::string capture = "<match **>\n@type capture\n</match>\n";
  if (type.kind == PluginKind::Parser) {
    rig.dir.write("in.log", fmt::format("{}\n", example.in));
    rig.start("<source>\n@type tail\npath $DIR/in.log\nread_from_head true\ntag app\n<parse>\n" + options +
              "</parse>\n</source>\n" + capture);
    return rig.take_records().at(0);
  }
  const bool is_filter = type.kind == PluginKind::Filter;
  rig.start("<source>\n@type feed\n</source>\n" +
            (is_filter ? "<filter **>\n" + options + "</filter>\n" + capture
                       : "<match **>\n@type stdout\n<format>\n" + options + "</format>\n</match>"));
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
