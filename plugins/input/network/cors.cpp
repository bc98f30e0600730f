#include "plugins/input/network/cors.h"

#include <algorithm>

namespace lagline {
namespace {

/// `pattern` may have one *.
bool origin_matches(std::string_view pattern, std::string_view origin) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == origin;
  return origin.size() + 1 >= pattern.size() && origin.starts_with(pattern.substr(0, star)) &&
         origin.ends_with(pattern.substr(star + 1));
}

}  // namespace

void Cors::describe(Schema<Cors>& s) {
  s.option("cors_allow_origins", &Cors::origins_)
      .help("Web origins that may post, each with at most one `*`. Any other gets 403.");
  s.option("cors_allow_credentials", &Cors::allow_credentials_)
      .defaults_to("false")
      .help("Let those origins send cookies.");
}

void Cors::configure(const Setup& setup) const {
  if (allow_credentials_ && (!origins_ || std::ranges::count(*origins_, "*") > 0)) {
    fail_at(setup.where("cors_allow_credentials"), "cors_allow_credentials needs cors_allow_origins, and not *");
  }
}

bool Cors::admit(std::string_view origin, HttpResponse& response) const {
  if (!origins_ || origin.empty()) return true;
  const auto allowed =
      std::ranges::find_if(*origins_, [&](const std::string& each) { return origin_matches(each, origin); });
  if (allowed == origins_->end()) return false;
  response.headers.emplace_back("Access-Control-Allow-Origin", *allowed == "*" ? "*" : origin);
  response.headers.emplace_back("Vary", "Origin");
  if (allow_credentials_) response.headers.emplace_back("Access-Control-Allow-Credentials", "true");
  return true;
}

}  // namespace lagline
