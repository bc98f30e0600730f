// The methods of IPAddr and Addrinfo, and Socket.ip_address_list.
#include <arpa/inet.h>

#include <algorithm>
#include <bit>

#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

IpAddress masked(IpAddress address, int64_t prefix) {
  if (prefix < 0 || prefix > (address.is_v4 ? 32 : 128)) fail("invalid length {}", prefix);
  address.prefix = static_cast<uint8_t>(prefix);
  for (uint8_t& byte : address.bytes) {
    byte &= static_cast<uint8_t>(0xFF00 >> std::clamp<int64_t>(prefix, 0, 8));
    prefix -= 8;
  }
  return address;
}

IpAddress parse_address(std::string_view text);

/// Reads 24 or 255.255.255.0.
int64_t prefix_length(std::string_view text) {
  if (const std::optional<int64_t> length = parse_integer(text)) return *length;
  if (text.find('/') != std::string_view::npos) fail("invalid netmask {}", printable(text, 60));
  const IpAddress mask = parse_address(text);
  int64_t length = 0;
  for (const uint8_t byte : mask.bytes) length += std::popcount(byte);
  if (masked(mask, length).bytes != mask.bytes) fail("invalid netmask {}", printable(text, 60));
  return length;
}

/// Reads 10.0.0.1, 10.0.0.0/8, [::1] or fe80::1%eth0. Throws Error.
IpAddress parse_address(std::string_view text) {
  const size_t slash = text.find('/');
  std::string_view host = text.substr(0, slash);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  IpAddress address{.is_v4 = host.find(':') == std::string_view::npos};
  if (!address.is_v4) host = host.substr(0, host.find('%'));

  std::array<char, INET6_ADDRSTRLEN + 1> terminated{};
  host.copy(terminated.data(), INET6_ADDRSTRLEN);
  if (host != terminated.data() ||
      inet_pton(address.is_v4 ? AF_INET : AF_INET6, terminated.data(), address.bytes.data()) != 1) {
    fail("invalid address: {}", printable(text, 60));
  }
  return masked(address,
                slash == std::string_view::npos ? (address.is_v4 ? 32 : 128) : prefix_length(text.substr(slash + 1)));
}

IpAddress address_of(const Object& object) {
  if (object.is(Type::IpAddr)) return object.as<IpAddress>();
  return parse_address(object.is(Type::Addrinfo) ? object.value().as_text() : object.to_str());
}

bool contains(const IpAddress& network, const IpAddress& other) {
  return network.is_v4 == other.is_v4 && other.prefix >= network.prefix &&
         masked(other, network.prefix).bytes == network.bytes;
}

constexpr IpAddress kAllV4{{}, true, 0};
constexpr IpAddress kAllV6{{}, false, 0};
constexpr IpAddress kLoopbackV4{{127}, true, 8};
constexpr IpAddress kLoopbackV6{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, false, 128};
constexpr IpAddress kPrivateA{{10}, true, 8};
constexpr IpAddress kPrivateB{{172, 16}, true, 12};
constexpr IpAddress kPrivateC{{192, 168}, true, 16};
constexpr IpAddress kUniqueLocal{{0xFC}, false, 7};
constexpr IpAddress kLinkLocalV4{{169, 254}, true, 16};
constexpr IpAddress kLinkLocalV6{{0xFE, 0x80}, false, 10};
constexpr IpAddress kMulticastV4{{224}, true, 4};
constexpr IpAddress kMulticastV6{{0xFF}, false, 8};

template <const IpAddress&... Networks>
Object is_in(const Call& c) {
  IpAddress address = address_of(c.self);
  address.prefix = UINT8_MAX;  // Ruby asks only where a network starts
  return boolean((contains(Networks, address) || ...));
}

Object address_list(const Call& c) {
  const Object texts = build_array(c.arena, [&](std::vector<Value>& out) {
    for (const std::string& text : c.environment.host->addresses()) out.push_back(Value::text(c.arena.copy(text)));
  });
  return {Type::AddressList, texts.value()};
}

Object listed(const Call& c, int64_t index) {
  const Value text = item_of(c.self.value().items(), index);
  return text.is_null() ? Object() : Object(Type::Addrinfo, text);
}

template <bool FromStart>
Object end_of_list(const Call& c) {
  if (!c.has(0)) return listed(c, FromStart ? 0 : -1);
  return {Type::AddressList, operate(c.self.value(), FromStart ? "first" : "last", c[0], c).value()};
}

}  // namespace

void define_address_methods(MethodTables& tables) {
  tables.define(Type::IpAddrClass,
                {{"new", 1, Type::IpAddr, [](const Call& c) -> Object { return parse_address(c[0].to_str()); }}});
  tables.define(Type::IpAddr | Type::Addrinfo,
                {{"ipv4?", 0, Type::Boolean, is_in<kAllV4>}, {"ipv6?", 0, Type::Boolean, is_in<kAllV6>}});
  tables.define(Type::IpAddr,
                {
                    {"include? ===", 1, Type::Boolean,
                     [](const Call& c) { return boolean(contains(address_of(c.self), address_of(c[0]))); }},
                    {"mask", 1, Type::IpAddr,
                     [](const Call& c) -> Object {
                       return masked(address_of(c.self),
                                     c[0].is(Type::String) ? prefix_length(c[0].to_str()) : c[0].to_int());
                     }},
                    {"prefix", 0, Type::Integer, [](const Call& c) { return integer(address_of(c.self).prefix); }},
                    {"loopback?", 0, Type::Boolean, is_in<kLoopbackV4, kLoopbackV6>},
                    {"private?", 0, Type::Boolean, is_in<kPrivateA, kPrivateB, kPrivateC, kUniqueLocal>},
                    {"link_local?", 0, Type::Boolean, is_in<kLinkLocalV4, kLinkLocalV6>},
                });
  tables.define(Type::Socket, {{"ip_address_list", 0, Type::AddressList, address_list}});
  tables.define(
      Type::AddressList,
      {
          {"[]", 1, Type::Addrinfo | Type::Nil, [](const Call& c) { return listed(c, c[0].to_int()); }},
          {"first", {0, 1}, Type::Addrinfo | Type::AddressList | Type::Nil, end_of_list<true>},
          {"last", {0, 1}, Type::Addrinfo | Type::AddressList | Type::Nil, end_of_list<false>},
          {"length size count", 0, Type::Integer, [](const Call& c) { return count(c.self.value().items().size()); }},
      });
  tables.define(Type::Addrinfo,
                {
                    {"ip_address", 0, Type::String, [](const Call& c) -> Object { return c.self.value(); }},
                    {"nil?", 0, Type::Boolean, [](const Call&) { return boolean(false); }},
                    {"ipv4_loopback?", 0, Type::Boolean, is_in<kLoopbackV4>},
                    {"ipv4_private?", 0, Type::Boolean, is_in<kPrivateA, kPrivateB, kPrivateC>},
                    {"ipv4_multicast?", 0, Type::Boolean, is_in<kMulticastV4>},
                    {"ipv6_loopback?", 0, Type::Boolean, is_in<kLoopbackV6>},
                    {"ipv6_linklocal?", 0, Type::Boolean, is_in<kLinkLocalV6>},
                    {"ipv6_unique_local?", 0, Type::Boolean, is_in<kUniqueLocal>},
                    {"ipv6_multicast?", 0, Type::Boolean, is_in<kMulticastV6>},
                });
}

}  // namespace lagline::ruby
