#include "pipeline/os/machine.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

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
