#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/schema/schema.h"

namespace lagline::dashboard {

/// Where the dashboard listens, and who may see it.
struct Access {
  std::string bind;
  std::optional<std::string> password;
  bool allow_anonymous = false;
  std::vector<std::string> allowed_hosts;

  static void describe(Schema<Access>& s);
  void configure(const Setup& setup) const;

  /// A hostile page can point a name of its own at this address, and would then read ours as its own. An address
  /// cannot be used so, and neither can a name that the operator has listed.
  [[nodiscard]] bool knows_host(std::string_view host_header) const;
  /// Any user name will do.
  [[nodiscard]] bool admits(std::string_view authorization_header) const;
};

}  // namespace lagline::dashboard
