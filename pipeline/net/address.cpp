#include "pipeline/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kV4Offset = 12;

std::vector<Address> look_up(const std::string& host, uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); status != 0) {
    fail("cannot read {} as an address: {}", printable(host), ::gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  std::vector<Address> addresses;
  for (; found != nullptr; found = found->ai_next) {
    std::memcpy(addresses.emplace_back().data(), found->ai_addr, found->ai_addrlen);
  }
  return addresses;
}

}  // namespace

std::vector<Address> Address::resolve(const std::string& host, uint16_t port) { return look_up(host, port, 0); }

bool Address::is_number(const std::string& host) {
  in6_addr ignored;
  return ::inet_pton(AF_INET, host.c_str(), &ignored) == 1 || ::inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

Address Address::of_path(const std::string& path) {
  Address address;
  sockaddr_un& local = address.storage_.local;
  if (path.size() >= sizeof local.sun_path)
    fail("a socket's path can have at most {} bytes", sizeof local.sun_path - 1);
  local.sun_family = AF_UNIX;
  path.copy(local.sun_path, path.size());
  return address;
}

Address Address::of(const Descriptor& socket) {
  Address address;
  socklen_t size = address.size();
  ::getsockname(socket.get(), address.data(), &size);
  return address;
}

in6_addr Address::bits() const {
  if (!is_v4()) return storage_.ip.sin6_addr;
  sockaddr_in v4;
  std::memcpy(&v4, &storage_, sizeof v4);
  in6_addr mapped{};
  mapped.s6_addr[kV4Offset - 2] = mapped.s6_addr[kV4Offset - 1] = 0xFF;
  std::memcpy(mapped.s6_addr + kV4Offset, &v4.sin_addr, sizeof v4.sin_addr);
  return mapped;
}

std::string Address::host() const {
  const in6_addr address = bits();
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool v4 = IN6_IS_ADDR_V4MAPPED(&address);
  return ::inet_ntop(v4 ? AF_INET : AF_INET6, address.s6_addr + (v4 ? kV4Offset : 0), text.data(), text.size());
}

std::string Address::to_string() const {
  if (is_path()) return storage_.local.sun_path[0] != 0 ? printable(storage_.local.sun_path) : "a local process";
  const std::string number = host();
  return fmt::format("{}:{}", number.find(':') == std::string::npos ? number : "[" + number + "]", port());
}

std::string Address::look_up_name() const {
  std::array<char, NI_MAXHOST> name{};
  return ::getnameinfo(data(), size(), name.data(), name.size(), nullptr, 0, NI_NAMEREQD) == 0 ? name.data() : host();
}

bool Address::names_loopback(const std::string& host) {
  return host == "localhost" || (is_number(host) && resolve(host, 0).front().is_loopback());
}

bool Address::is_loopback() const {
  const in6_addr address = bits();
  return IN6_IS_ADDR_LOOPBACK(&address) ||
         (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[kV4Offset] == IN_LOOPBACKNET);
}

Subnet Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const Address first = look_up(std::string(text.substr(0, slash)), 0, AI_NUMERICHOST).front();
  Subnet subnet(first);
  if (slash == std::string_view::npos) return subnet;
  const int most = first.is_v4() ? 32 : 128;
  const std::optional<int64_t> length = parse_integer(text.substr(slash + 1));
  if (!length || *length < 0 || *length > most) fail("the / must be followed by a number from 0 to {}", most);
  subnet.fixed_bits_ -= most - static_cast<int>(*length);
  return subnet;
}

bool Subnet::contains(const Address& address) const {
  const in6_addr other = address.bits();
  for (int byte = 0; 8 * byte < fixed_bits_; ++byte) {
    const int free_bits = std::max(0, 8 * (byte + 1) - fixed_bits_);
    if ((first_.s6_addr[byte] ^ other.s6_addr[byte]) >> free_bits != 0) return false;
  }
  return true;
}

}  // namespace lagline
