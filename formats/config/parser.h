#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/config/section.h"

namespace lagline {

struct ConfigFile {
  std::string path;
  std::string text;
};

/// Gives the config parser access to included files and Ruby code. Each call may throw Error.
class ConfigEnvironment {
 public:
  struct Evaluated {
    std::string text;
    Parameter::Kind kind = Parameter::Kind::Text;
    bool is_interpolated = false;
  };

  virtual ~ConfigEnvironment() = default;

  /// The files that `@include pattern` names, in order.
  virtual std::vector<ConfigFile> include(std::string_view pattern, const Location& from) = 0;
  /// The value of `#{code}`.
  virtual Evaluated evaluate(std::string_view code, const Location& at) = 0;
  /// The parser has read a section's opening tag, or its closing one.
  virtual void enter(const Section& /*section*/) {}
  virtual void leave(const Section& /*section*/) {}
};

/// Reads fluentd's config syntax into a section with no name. Throws Error at the first error.
Section parse_config(const ConfigFile& file, ConfigEnvironment& environment);

}  // namespace lagline
