#include "formats/secrets.h"

#include <openssl/crypto.h>

#include "formats/regex.h"

namespace lagline {

bool names_a_secret(std::string_view name) {
  static const Regex pattern(
      "pass|pwd|secret|token|credential|auth|header|cookie|jaas|sasl|signature|connection_string|dsn$|_options$|"
      "(shared|sec|access|api|app|private|customer|account|licen[sc]e|subscription|insert)[-_]?key|key[-_]id",
      {.ignore_case = true});
  return pattern.matches(name);
}

std::string without_joined_value(std::string_view name) {
  const size_t joint = name.find_first_of("=:\"' \t");
  if (joint >= name.size() - 1) return std::string(name);
  return std::string(name.substr(0, joint + 1)).append(kSecretMask);
}

std::string without_credentials(std::string_view text) {
  std::string shown(text);
  const size_t scheme_end = shown.find("://");
  const size_t start = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  // Without a scheme, only a colon tells user:password@host from a label or a mail address.
  const size_t at = shown.rfind('@');
  if (at != std::string::npos && at > start && (start > 0 || shown.find(':') < at)) {
    shown.replace(start, at - start, kSecretMask);
  }
  const size_t host_end = start > 0 ? shown.find_first_of("/?#", start) : std::string::npos;
  if (host_end < shown.size() - 1) shown.replace(host_end + 1, shown.size(), kSecretMask);
  return shown;
}

void mask_in(std::string& text, std::string_view secret) {
  constexpr size_t kShortestSecret = 6;
  if (secret.size() < kShortestSecret) return;
  for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kSecretMask.size()) {
    text.replace(at, secret.size(), kSecretMask);
  }
}

bool equal_secrets(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace lagline
