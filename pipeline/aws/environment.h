#pragma once

// What every AWS tool reads from its surroundings: variables, and the profiles in ~/.aws.

#include <initializer_list>
#include <map>
#include <string>

namespace lagline::aws {

/// Empty if it is not set.
std::string variable(const std::string& name);
bool is_switched_on(const std::string& variable_name);

/// The first that is not empty, if there is one.
std::string first_set(std::initializer_list<std::string> values);

/// One profile's settings, from the shared config file and, above that, the shared credentials file.
class Profile {
 public:
  /// An empty `name` or `credentials_path` stands for the usual one. Throws Error if a file is there but unreadable.
  explicit Profile(const std::string& name = {}, const std::string& credentials_path = {});

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& credentials_path() const { return credentials_path_; }
  /// Empty if it is not set.
  [[nodiscard]] std::string operator[](std::string_view setting) const;

 private:
  void read(const std::string& path, std::string_view section_prefix);

  std::string name_;
  std::string credentials_path_;
  std::map<std::string, std::string, std::less<>> settings_;
};

}  // namespace lagline::aws
