#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/net/http.h"
#include "pipeline/schema/schema.h"

namespace lagline::dashboard {

/// Where the dashboard listens, and who may see it.
struct Access {
  std::string bind;
  std::optional<std::string> password;
  bool allow_anonymous = false;
  std::vector<std::string> allowed_hosts;
  bool show_records = true;

  static void describe(Schema<Access>& s);
  void configure(const Setup& setup) const;

  /// A hostile page can point a name of its own at this address, and would then read ours as its own. An address
  /// cannot be used so, and neither can a name that the operator has listed.
  [[nodiscard]] bool knows_host(std::string_view host_header) const;
  /// Any user name will do.
  [[nodiscard]] bool admits(std::string_view authorization_header) const;
  /// Without a password, records are only for this machine.
  [[nodiscard]] bool may_show_records() const { return show_records && (password || !allow_anonymous); }
  /// Empty if an admitted request may see them.
  [[nodiscard]] std::string_view why_no_records(const HttpRequest& request) const;
};

}  // namespace lagline::dashboard
