#include "pipeline/engine/config_file.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "formats/ruby/expression.h"
#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/os/glob.h"

namespace lagline {
namespace {

class ThisMachine final : public ruby::Host {
 public:
  ThisMachine() { gethostname(name_.data(), name_.size() - 1); }

  [[nodiscard]] std::optional<std::string_view> environment_variable(std::string_view name) const override {
    thread_local std::string terminated;
    const char* value = std::getenv(terminated.assign(name).c_str());
    return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
  }
  [[nodiscard]] std::string_view name() const override { return name_.data(); }
  [[nodiscard]] bool file_exists(std::string_view path) const override {
    return access(std::string(path).c_str(), F_OK) == 0;
  }
  [[nodiscard]] std::string read_file(std::string_view path) const override {
    return read_whole_file(std::string(path));
  }

 private:
  std::array<char, 256> name_{};
};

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
    const ruby::Expression expression(code, at, {variables, {&machine_, &clock_}});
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
  ThisMachine machine_;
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
