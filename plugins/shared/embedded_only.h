#pragma once

#include "pipeline/schema/schema.h"

namespace lagline {

/// The options of an embedded <stream>, for one whose service decides these things. Taking them, with a warning, lets
/// a config move by its @type alone.
class EmbeddedOnly {
 public:
  static void describe(Schema<EmbeddedOnly>& s) {
    for (const std::string_view name : kNames)
      s.option(name, &EmbeddedOnly::unused_).help("Has no effect here, and warns.");
  }

  static void configure(const Setup& setup) {
    for (const std::string_view name : kNames) {
      if (setup.section().find(name) == nullptr) continue;
      setup.warn(setup.where(name), fmt::format("{} has no effect here; set it in the service itself", name));
    }
  }

 private:
  static constexpr std::array<std::string_view, 4> kNames{"shards", "retention", "retention_size", "quotas"};

  std::string unused_;
};

}  // namespace lagline
