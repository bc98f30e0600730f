#include "plugins/input/network/forward_security.h"

#include <algorithm>

#include "formats/secrets.h"

namespace lagline::network {

void ForwardSecurity::describe(Schema<ForwardSecurity>& s) {
  using Self = ForwardSecurity;
  s.option("self_hostname", &Self::self_hostname_).required().help("This server's name in the handshake.");
  s.option("shared_key", &Self::shared_key_).required().help("The key that senders must know.");
  s.option("user_auth", &Self::user_auth_).defaults_to("false").help("Senders must also be a `<user>`.");
  s.option("allow_anonymous_source", &Self::allow_anonymous_source_)
      .defaults_to("true")
      .help("Let in senders whose address is in no `<client>`.");
  s.section("user", &Self::users_).help("An account, for user_auth.");
  s.section("client", &Self::clients_).help("Rules for some addresses. The first that fits applies.");
}

void ForwardSecurity::User::describe(Schema<User>& s) {
  s.option("username", &User::username).required().help("The account's name.");
  s.option("password", &User::password).required().help("Its password.");
}

void ForwardSecurity::Client::describe(Schema<Client>& s) {
  s.include(&Client::address);
  s.option("shared_key", &Client::shared_key).help("The key for these addresses, in place of the common one.");
  s.option("users", &Client::users).help("The only accounts allowed from these addresses.");
}

void ForwardSecurity::configure(const Setup& setup) {
  if (user_auth_ && users_.empty()) fail_at(setup.where("user_auth"), "user_auth needs a <user> section");
  if (!allow_anonymous_source_ && clients_.empty()) {
    fail_at(setup.where("allow_anonymous_source"), "allow_anonymous_source false needs a <client> section");
  }
  if (!user_auth_ && !users_.empty()) setup.warn(setup.section().at, "<user> has no effect without user_auth true");
}

void ForwardSecurity::resolve() {
  for (Client& client : clients_) client.address.resolve();
}

forward::Helo ForwardSecurity::challenge(bool keepalive) const {
  return {random_bytes(forward::kSaltSize), user_auth_ ? random_bytes(forward::kSaltSize) : "", keepalive};
}

forward::Pong ForwardSecurity::judge(const forward::Helo& helo, const forward::Ping& ping, const Address& peer) const {
  const auto found = std::ranges::find_if(clients_, [&](const Client& each) { return each.address.covers(peer); });
  const Client* client = found == clients_.end() ? nullptr : &*found;
  if (client == nullptr && !allow_anonymous_source_) return {false, "no <client> has the sender's address"};

  const std::string& key = client != nullptr && client->shared_key ? *client->shared_key : shared_key_;
  if (!equal_secrets(ping.key_digest, helo.key_digest(ping.salt, ping.hostname, key))) {
    return {false, "shared_key mismatch"};
  }
  if (user_auth_ && !knows_user(helo, ping, client)) return {false, "username/password mismatch"};
  return {true, "", self_hostname_, helo.key_digest(ping.salt, self_hostname_, key)};
}

bool ForwardSecurity::knows_user(const forward::Helo& helo, const forward::Ping& ping, const Client* client) const {
  if (client != nullptr && !client->users.empty() && std::ranges::count(client->users, ping.username) == 0) {
    return false;
  }
  return std::ranges::any_of(users_, [&](const User& user) {
    return user.username == ping.username &&
           equal_secrets(ping.password_digest, helo.password_digest(user.username, user.password));
  });
}

}  // namespace lagline::network
