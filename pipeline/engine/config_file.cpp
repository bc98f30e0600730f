#include "pipeline/engine/config_file.h"

#include <filesystem>

#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/os/glob.h"

namespace lagline {
namespace {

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
    (void)clock_;
    fail_at(at, "cannot evaluate {}", code);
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
