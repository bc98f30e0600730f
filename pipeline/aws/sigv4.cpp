#include "pipeline/aws/sigv4.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <set>

#include "formats/secrets.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/time/ruby_format.h"
#include "formats/uri.h"
#include "pipeline/net/http.h"

namespace lagline::sigv4 {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kAuthority = ":authority";  // HTTP/2's name for Host, which the Node.js SDK signs
constexpr Duration kLongestSkew = std::chrono::minutes(5);

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* raw(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string hex_of(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

std::string hash_of(std::string_view text) {
  Digest digest{};
  SHA256(raw(text), text.size(), digest.data());
  return hex_of(digest);
}

Digest hmac(std::span<const unsigned char> key, std::string_view text) {
  Digest digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), raw(text), text.size(), digest.data(), nullptr);
  return digest;
}

/// Every value of a header, each with its runs of blanks made one.
std::string value_of(const Headers& headers, std::string_view name) {
  std::vector<std::string> values;
  for (const auto& [each, text] : headers) {
    if (!equal_ignoring_case(each, name)) continue;
    std::string& value = values.emplace_back(trim(text));
    value.erase(std::unique(value.begin(), value.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
                value.end());
  }
  return fmt::to_string(fmt::join(values, ","));
}

/// The parts of an address, as they are sent.
struct Url {
  std::string_view host;
  std::string_view path;
  std::string_view query;

  explicit Url(std::string_view text) {
    const std::string_view usual_port = text.starts_with("https:") ? ":443" : ":80";
    text = text.substr(0, text.find('#')).substr(text.find("://") + 3);
    if (const size_t mark = text.find('?'); mark != std::string_view::npos) query = text.substr(mark + 1);
    text = text.substr(0, text.find('?'));
    host = text.substr(0, text.find('/'));
    path = text.substr(host.size());
    host.remove_prefix(host.rfind('@') + 1);
    if (host.ends_with(usual_port)) host.remove_suffix(usual_port.size());
  }
};

/// S3 takes a path as it is sent. The others resolve its dots and slashes, and encode it a second time.
std::string canonical_path(std::string_view path, std::string_view service) {
  if (service == "s3") return path.empty() ? "/" : std::string(path);
  std::vector<std::string_view> names;
  for (const std::string_view name : split(path, '/')) {
    if (name == ".." && !names.empty()) names.pop_back();
    if (!name.empty() && name != "." && name != "..") names.push_back(name);
  }
  return fmt::format("/{}{}", uri_encode(join(names, "/"), "/"), !names.empty() && path.ends_with('/') ? "/" : "");
}

std::string canonical_query(std::string_view query) {
  Headers fields;
  for (const auto& [name, value] : form_fields(query)) fields.emplace_back(uri_encode(name), uri_encode(value));
  std::ranges::sort(fields);
  std::string text;
  for (const auto& [name, value] : fields) text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

std::string signature_of(const Request& request, std::string_view body_hash, std::string_view signed_headers,
                         std::string_view scope, std::string_view service, std::string_view secret_key) {
  std::string canonical = fmt::format("{}\n{}\n{}\n", request.method, canonical_path(request.path, service),
                                      canonical_query(request.query));
  for (const std::string_view name : split(signed_headers, ';')) {
    canonical += fmt::format("{}:{}\n", name, value_of(request.headers, name == kAuthority ? "host" : name));
  }
  canonical += fmt::format("\n{}\n{}", signed_headers, body_hash);

  const std::string secret = fmt::format("AWS4{}", secret_key);
  std::vector<unsigned char> key(secret.begin(), secret.end());
  for (const std::string_view part : split(scope, '/')) {
    const Digest next = hmac(key, part);
    key.assign(next.begin(), next.end());
  }
  const std::string date = value_of(request.headers, "x-amz-date");
  return hex_of(hmac(key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, date, scope, hash_of(canonical))));
}

/// What follows `name=` in an Authorization header.
std::string_view part_of(std::string_view authorization, std::string_view name) {
  const size_t start = authorization.find(fmt::format("{}=", name));
  if (start == std::string_view::npos) return {};
  const std::string_view rest = authorization.substr(start + name.size() + 1);
  return rest.substr(0, rest.find_first_of(", "));
}

}  // namespace

void sign(HttpClient::Request& request, const Credentials& credentials, std::string_view region,
          std::string_view service, Instant now) {
  const Url url(request.url);
  const std::string date = Strftime("%Y%m%dT%H%M%SZ").format(Moment::of(now), TimeZone::utc());
  const std::string body_hash = hash_of(request.body);
  Headers& headers = request.headers;
  if (value_of(headers, "host").empty()) headers.emplace_back("Host", url.host);
  headers.emplace_back("X-Amz-Date", date);
  if (service == "s3" || service == "aoss") headers.emplace_back("X-Amz-Content-Sha256", body_hash);
  if (!credentials.session_token.empty()) headers.emplace_back("X-Amz-Security-Token", credentials.session_token);
  std::set<std::string> names;
  for (const auto& header : headers) names.insert(ascii_lower(header.first));
  const std::string signed_headers = fmt::to_string(fmt::join(names, ";"));

  const std::string scope = fmt::format("{}/{}/{}/aws4_request", date.substr(0, 8), region, service);
  const std::string signature = signature_of({request.method, url.path, url.query, headers}, body_hash, signed_headers,
                                             scope, service, credentials.secret_key);
  headers.emplace_back("Authorization", fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm,
                                                    credentials.access_key, scope, signed_headers, signature));
}

std::optional<Fault> verify(const Request& request, std::span<const Credentials> known, std::string_view service,
                            Instant now) {
  const std::string authorization = value_of(request.headers, "authorization");
  if (authorization.empty()) return Fault{"MissingAuthenticationTokenException", "The request is not signed."};
  const std::string_view credential = part_of(authorization, "Credential");
  const std::string_view signed_headers = part_of(authorization, "SignedHeaders");
  const std::vector<std::string_view> scope = split(credential, '/');
  const std::vector<std::string_view> names = split(signed_headers, ';');
  const std::string date = value_of(request.headers, "x-amz-date");
  const Result<Moment> signed_at = parse_iso8601(date, TimeZone::utc());
  // Unless the target is signed, a captured read could be sent again as a deletion.
  const auto is_signed = [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); };
  if (!authorization.starts_with(kAlgorithm) || scope.size() != 5 || !signed_at || !signed_at->instant() ||
      !(is_signed("host") || is_signed(kAuthority)) || !is_signed("x-amz-target")) {
    return Fault{"IncompleteSignatureException",
                 "Sign Host and X-Amz-Target with Signature Version 4, and send X-Amz-Date."};
  }

  const auto credentials = std::ranges::find(known, scope[0], &Credentials::access_key);
  if (credentials == known.end()) return Fault{"UnrecognizedClientException", "The access key is not known."};
  if (*signed_at->instant() < now - kLongestSkew || *signed_at->instant() > now + kLongestSkew) {
    return Fault{"InvalidSignatureException",
                 fmt::format("Signature expired: {} is over 5 minutes from {}.", date, to_iso8601(now))};
  }
  const std::string right_scope = fmt::format("{}/{}/{}/aws4_request", date.substr(0, 8), scope[2], service);
  const std::string right =
      signature_of(request, hash_of(request.body), signed_headers, right_scope, service, credentials->secret_key);
  if (equal_secrets(part_of(authorization, "Signature"), right)) return std::nullopt;
  return Fault{"InvalidSignatureException", "The signature does not match. Check the secret key."};
}

std::string region_in(std::string_view authorization) {
  const std::vector<std::string_view> scope = split(part_of(authorization, "Credential"), '/');
  return scope.size() == 5 ? std::string(scope[2]) : "";
}

}  // namespace lagline::sigv4
