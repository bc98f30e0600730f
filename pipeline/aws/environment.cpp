#include "pipeline/aws/environment.h"

#include <cstdlib>
#include <filesystem>

#include "formats/text.h"
#include "pipeline/os/descriptor.h"

namespace lagline::aws {

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

bool is_switched_on(const std::string& variable_name) { return equal_ignoring_case(variable(variable_name), "true"); }

std::string first_set(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return {};
}

Profile::Profile(const std::string& name, const std::string& credentials_path)
    : name_(first_set({name, variable("AWS_PROFILE"), "default"})),
      credentials_path_(first_set(
          {credentials_path, variable("AWS_SHARED_CREDENTIALS_FILE"), variable("HOME") + "/.aws/credentials"})) {
  read(first_set({variable("AWS_CONFIG_FILE"), variable("HOME") + "/.aws/config"}), "profile ");
  read(credentials_path_, "");
}

std::string Profile::operator[](std::string_view setting) const {
  const auto found = settings_.find(setting);
  return found != settings_.end() ? found->second : "";
}

void Profile::read(const std::string& path, std::string_view section_prefix) {
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) return;
  const std::string text = read_whole_file(path);
  bool is_inside = false;
  for (const std::string_view written : split(without_bom(text), '\n')) {
    const std::string_view line = trim(written);
    if (line.starts_with('[')) {
      const std::string_view title = trim(line.substr(1, line.find(']') - 1));
      is_inside = title.starts_with(section_prefix) ? trim(title.substr(section_prefix.size())) == name_
                                                    : title == "default" && name_ == title;
    } else if (const size_t equals = line.find('='); is_inside && equals != std::string_view::npos) {
      // A comment gives a setting that nobody asks for.
      settings_[ascii_lower(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
    }
  }
}

}  // namespace lagline::aws
