#include "pipeline/ruby/this_machine.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "pipeline/os/descriptor.h"

namespace lagline {
namespace {

class ThisMachine final : public ruby::Host {
 public:
  ThisMachine() { gethostname(name_.data(), name_.size() - 1); }

  [[nodiscard]] std::optional<std::string_view> environment_variable(std::string_view name) const override {
    thread_local std::string terminated;
    const char* value = std::getenv(terminated.assign(name).c_str());
    return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
  }
  [[nodiscard]] std::string_view name() const override { return name_.data(); }
  [[nodiscard]] int64_t process_id() const override { return getpid(); }
  [[nodiscard]] std::string working_directory() const override {
    std::error_code error;
    const std::filesystem::path path = std::filesystem::current_path(error);
    if (error) fail("cannot find the working directory: {}", error.message());
    return path;
  }
  [[nodiscard]] std::vector<std::string> addresses() const override {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) fail("cannot list this machine's addresses: {}", std::strerror(errno));
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
    std::vector<std::string> all;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_UP) == 0) continue;
      const socklen_t size = each->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
      // It fails for all but IPv4 and IPv6.
      std::array<char, NI_MAXHOST> text{};
      if (getnameinfo(each->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
        all.emplace_back(text.data());
      }
    }
    return all;
  }
  [[nodiscard]] bool file_exists(std::string_view path) const override {
    return access(std::string(path).c_str(), F_OK) == 0;
  }
  [[nodiscard]] std::string read_file(std::string_view path) const override {
    return read_whole_file(std::string(path));
  }

 private:
  std::array<char, 256> name_{};
};

}  // namespace

const ruby::Host& this_machine() {
  static const ThisMachine machine;
  return machine;
}

}  // namespace lagline
