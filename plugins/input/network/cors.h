#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/net/http.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// Which web pages may post to the http source.
class Cors {
 public:
  static void describe(Schema<Cors>& s);
  void configure(const Setup& setup) const;

  /// False if a request with this Origin header is to be refused. Otherwise it adds the headers that a browser needs.
  [[nodiscard]] bool admit(std::string_view origin, HttpResponse& response) const;

 private:
  std::optional<std::vector<std::string>> origins_;
  bool allow_credentials_ = false;
};

}  // namespace lagline
