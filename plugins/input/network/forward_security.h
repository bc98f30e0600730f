#pragma once

#include "plugins/input/network/sections.h"
#include "plugins/shared/forward_handshake.h"

namespace lagline::network {

/// The `<security>` of a forward source: who may send.
class ForwardSecurity {
 public:
  static void describe(Schema<ForwardSecurity>& s);
  void configure(const Setup& setup);
  /// Looks up the clients' names. Throws Error.
  void resolve();

  [[nodiscard]] forward::Helo challenge(bool keepalive) const;
  [[nodiscard]] forward::Pong judge(const forward::Helo& helo, const forward::Ping& ping, const Address& peer) const;

 private:
  struct User {
    std::string username;
    std::string password;

    static void describe(Schema<User>& s);
  };
  struct Client {
    ClientAddress address;
    std::optional<std::string> shared_key;
    std::vector<std::string> users;

    static void describe(Schema<Client>& s);
    void configure(const Setup& setup) { address.configure(setup); }
  };

  [[nodiscard]] bool knows_user(const forward::Helo& helo, const forward::Ping& ping, const Client* client) const;

  std::string self_hostname_;
  std::string shared_key_;
  bool user_auth_ = false;
  bool allow_anonymous_source_ = true;
  std::vector<User> users_;
  std::vector<Client> clients_;
};

}  // namespace lagline::network
