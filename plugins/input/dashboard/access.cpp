#include "plugins/input/dashboard/access.h"

#include "formats/base64.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/net/address.h"

namespace lagline::dashboard {
namespace {

std::string_view without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

/// A plain proxy_pass of nginx adds no header and sends the daemon's own address as Host, but speaks HTTP/1.0.
bool has_passed_a_proxy(const HttpRequest& request) {
  const auto is_sent = [&](std::string_view header) { return !request.header(header).empty(); };
  return request.is_http_1_0 || !Address::names_loopback(ascii_lower(without_port(request.header("Host")))) ||
         std::ranges::any_of(std::array{"Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"}, is_sent);
}

}  // namespace

void Access::describe(Schema<Access>& s) {
  s.option("bind", &Access::bind).defaults_to("127.0.0.1").help("Address to listen on.");
  s.option("password", &Access::password)
      .help("Asked for by HTTP Basic authentication, with any user name. Off loopback it is required.");
  s.option("allow_anonymous", &Access::allow_anonymous)
      .defaults_to("false")
      .help("Serve off loopback without a password, as behind a proxy that asks for one.");
  s.option("allowed_hosts", &Access::allowed_hosts)
      .help("Names that the page may be reached by, beside localhost and any IP address.");
  s.option("show_records", &Access::show_records)
      .defaults_to("true")
      .help("Keep the slowest records in memory, and show them. Off loopback that also needs a password.");
}

void Access::configure(const Setup& setup) const {
  if (password == "") fail_at(setup.where("password"), "password: it cannot be empty");
  if (password && allow_anonymous) fail_at(setup.where("allow_anonymous"), "allow_anonymous does not go with password");
  if (!password && !allow_anonymous && !Address::names_loopback(bind)) {
    fail_at(setup.where("bind"), "other machines could reach {}; set password, or allow_anonymous true",
            printable(bind));
  }
}

bool Access::knows_host(std::string_view host_header) const {
  const std::string host(without_port(host_header));
  const auto is_it = [&](std::string_view name) { return equal_ignoring_case(host, without_port(name)); };
  return Address::is_number(host) || is_it("localhost") || (!Address::is_number(bind) && is_it(bind)) ||
         std::ranges::any_of(allowed_hosts, is_it);
}

bool Access::admits(std::string_view authorization_header) const {
  if (!password) return true;
  constexpr std::string_view kScheme = "Basic ";
  if (!equal_ignoring_case(authorization_header.substr(0, kScheme.size()), kScheme)) return false;
  const std::optional<std::string> credentials = from_base64(trim(authorization_header.substr(kScheme.size())));
  if (!credentials) return false;
  const size_t colon = credentials->find(':');
  return colon != std::string::npos && equal_secrets(credentials->substr(colon + 1), *password);
}

std::string_view Access::why_no_records(const HttpRequest& request) const {
  if (!show_records) return "Records are not shown, because the dashboard has show_records false.";
  if (password || (may_show_records() && !has_passed_a_proxy(request))) return {};
  return "Records are private, so other machines see them only if the dashboard has a password.";
}

}  // namespace lagline::dashboard
