#include "pipeline/engine/config_file.h"

#include <array>
#include <filesystem>

#include "formats/ruby/expression.h"
#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/os/glob.h"
#include "pipeline/os/machine.h"

namespace lagline {
namespace {

/// Thrown by use_nil and use_default, which end the evaluation on the spot. It is no Error, so `rescue` lets it by.
struct NoText {
  Parameter::Kind kind;
};

template <Parameter::Kind Kind>
ruby::Object give_no_text(const ruby::Context& /*context*/) {
  throw NoText{Kind};
}

ruby::Object first_worker(const ruby::Context& /*context*/) { return Value::text("0"); }

class SystemEnvironment final : public ConfigEnvironment {
 public:
  explicit SystemEnvironment(const Clock& clock) : clock_(clock) {}

  std::vector<ConfigFile> include(std::string_view pattern, const Location& from) override {
    if (pattern.starts_with("file://")) pattern.remove_prefix(std::string_view("file://").size());
    if (pattern.find("://") != std::string_view::npos) fail("@include reads files only; save {} as one", pattern);
    const std::filesystem::path folder = escape_glob(std::filesystem::path(from.file).parent_path().native());
    std::vector<ConfigFile> files;
    for (const std::string& path : expand_glob(folder / pattern)) files.push_back({path, read_whole_file(path)});
    if (files.empty() && pattern.find('*') == std::string_view::npos) {
      log(LogLevel::Warn, "{}: @include finds no file {}", from.to_string(), pattern);
    }
    return files;
  }

  Evaluated evaluate(std::string_view code, const Location& at) override {
    const std::array<ruby::Variable, 4> variables{{
        ruby::kHostname,
        {"worker_id", ruby::Type::String, first_worker},
        {"use_nil", ruby::Type::Nil, give_no_text<Parameter::Kind::Nil>},
        {"use_default", ruby::Type::Nil, give_no_text<Parameter::Kind::Default>},
    }};
    const ruby::Expression expression(code, at, {variables, {&this_machine(), &clock_}});
    Arena arena;
    Record no_record(arena, clock_.now());
    try {
      return {to_text(expression.evaluate(no_record, ""))};
    } catch (const NoText& instead) {
      return {"", instead.kind};
    }
  }

 private:
  const Clock& clock_;
};

}  // namespace

Section load_config(const ConfigFile& file, const Clock& clock) {
  SystemEnvironment environment(clock);
  return parse_config(file, environment);
}

Section load_config_file(const std::string& path, const Clock& clock) {
  return load_config({path, read_whole_file(path)}, clock);
}

}  // namespace lagline
