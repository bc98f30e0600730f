#include "formats/digest.h"

#include <openssl/evp.h>

#include <array>

#include "formats/error.h"

namespace lagline {

std::string md5_of(std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  size_t size = 0;
  // It guards against accidents only, so it is allowed where FIPS is the default.
  if (EVP_Q_digest(nullptr, "MD5", "-fips", bytes.data(), bytes.size(), digest.data(), &size) != 1) {
    fail("this system's OpenSSL has no MD5");
  }
  return {digest.begin(), digest.begin() + size};
}

}  // namespace lagline
