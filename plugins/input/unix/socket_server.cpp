#include "plugins/input/unix/socket_server.h"

#include <unistd.h>

#include <filesystem>

namespace lagline::unix_socket {
namespace {

Address cleared_for_binding(const std::string& path) {
  const Address address = Address::of_path(path);
  std::error_code shows_in_binding;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), shows_in_binding);
  struct stat found {};
  if (::lstat(path.c_str(), &found) != 0) return address;
  if (!S_ISSOCK(found.st_mode)) fail("cannot listen on {}: it exists, and is not a socket", path);
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(probe.get(), address.data(), address.size()) == 0 || errno == EAGAIN) {
    fail("cannot listen on {}: another process does", path);
  }
  if (errno != ECONNREFUSED || ::unlink(path.c_str()) != 0) fail_with_errno("replace", path);
  return address;
}

}  // namespace

SocketServer::SocketServer(std::string path) : TcpServer(cleared_for_binding(path)), path_(std::move(path)) {
  ::lstat(path_.c_str(), &bound_);
}

SocketServer::~SocketServer() {
  if (is_in_place()) ::unlink(path_.c_str());
}

bool SocketServer::is_in_place() const {
  struct stat found {};
  return ::lstat(path_.c_str(), &found) == 0 && found.st_dev == bound_.st_dev && found.st_ino == bound_.st_ino;
}

}  // namespace lagline::unix_socket
