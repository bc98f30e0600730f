#include "pipeline/engine/config_file.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "formats/config/yaml_config.h"
#include "formats/secrets.h"
#include "pipeline/log.h"
#include "pipeline/os/glob.h"
#include "pipeline/os/text_file.h"
#include "pipeline/ruby/expression.h"
#include "pipeline/ruby/this_machine.h"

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

/// There is no record at load, so the tag's place is free to carry this.
ruby::Object worker_id(const ruby::Context& context) { return Value::text(context.tag); }

class SystemEnvironment final : public ConfigEnvironment {
 public:
  explicit SystemEnvironment(const Clock& clock) : clock_(clock) {}

  std::vector<ConfigFile> include(std::string_view pattern, const Location& from) override {
    if (pattern.starts_with("file://")) pattern.remove_prefix(std::string_view("file://").size());
    if (pattern.find("://") != std::string_view::npos)
      fail("@include reads files only; save {} as one", without_credentials(pattern));
    const std::filesystem::path folder = escape_glob(std::filesystem::path(from.file).parent_path().native());
    std::vector<ConfigFile> files;
    for (const std::string& path : expand_glob(folder / pattern)) files.push_back({path, read_text_file(path)});
    if (files.empty() && pattern.find('*') == std::string_view::npos) {
      log(LogLevel::Warn, "{}: @include finds no file {}", from.to_string(), pattern);
    }
    return files;
  }

  Evaluated evaluate(std::string_view code, const Location& at) override {
    const std::array<ruby::Variable, 4> variables{{
        ruby::kHostname,
        {"worker_id", ruby::Type::String, worker_id},
        {"use_nil", ruby::Type::Nil, give_no_text<Parameter::Kind::Nil>},
        {"use_default", ruby::Type::Nil, give_no_text<Parameter::Kind::Default>},
    }};
    Arena arena;
    Record no_record(arena, clock_.now());
    try {
      const ruby::Expression expression(
          code, at, {.variables = variables, .environment = {&this_machine(), &clock_}, .runs_once = true});
      return {to_text(expression.evaluate(no_record, worker_))};
    } catch (const NoText& instead) {
      return {"", instead.kind};
    } catch (const Error& error) {
      faults.emplace_back(error.where().value_or(at), error.cause());
      return {"0"};
    }
  }

  void enter(const Section& section) override {
    if (section.name == "worker") worker_ = section.argument.substr(0, section.argument.find('-'));
  }
  void leave(const Section& section) override {
    if (section.name == "worker") worker_ = "0";
  }

  std::vector<Error> faults;

 private:
  const Clock& clock_;
  std::string worker_ = "0";
};

}  // namespace

Config load_config(const ConfigFile& file, const Clock& clock, bool is_yaml) {
  is_yaml = is_yaml || file.path.ends_with(".yaml") || file.path.ends_with(".yml");
  SystemEnvironment environment(clock);
  try {
    return {(is_yaml ? parse_yaml_config : parse_config)(file, environment), std::move(environment.faults)};
  } catch (const Error& error) {
    environment.faults.push_back(error);
    throw_all(std::move(environment.faults));
  }
}

Config load_config_file(const std::string& path, const Clock& clock, bool is_yaml) {
  return load_config({path, read_text_file(path)}, clock, is_yaml);
}

Section& section_in(Section& parent, const std::string& name) {
  const auto found = std::ranges::find(parent.sections, name, &Section::name);
  return found != parent.sections.end() ? *found : parent.sections.emplace_back(Section{.name = name, .at = parent.at});
}

void throw_all(std::vector<Error> errors) {
  std::ranges::stable_sort(errors, {}, [](const Error& error) {
    const Location at = error.where().value_or(Location{});
    return std::pair(at.file, at.line);
  });
  std::string lines;
  for (const Error& error : errors) lines.append(lines.empty() ? "" : "\n").append(error.what());
  throw Error(lines);
}

}  // namespace lagline
