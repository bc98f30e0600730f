#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/time/clock.h"
#include "formats/time/zone.h"

namespace lagline::ruby {

/// What Ruby code can ask of the machine that it runs on. Any thread may call it.
class Host {
 public:
  virtual ~Host() = default;

  /// The views that these two return stay valid for as long as the host does.
  [[nodiscard]] virtual std::optional<std::string_view> environment_variable(std::string_view name) const = 0;
  [[nodiscard]] virtual std::string_view name() const = 0;

  [[nodiscard]] virtual int64_t process_id() const = 0;
  /// Throws Error.
  [[nodiscard]] virtual std::string working_directory() const = 0;
  /// The addresses of its network interfaces, as text. Throws Error.
  [[nodiscard]] virtual std::vector<std::string> addresses() const = 0;

  [[nodiscard]] virtual bool file_exists(std::string_view path) const = 0;
  /// Throws Error.
  [[nodiscard]] virtual std::string read_file(std::string_view path) const = 0;
};

/// Everything outside a record that code can see. The host and the clock must outlive whatever is compiled with them.
struct Environment {
  const Host* host = nullptr;
  const Clock* clock = nullptr;
  TimeZone zone = TimeZone::local();
  /// How much one evaluation may do; see StepBudget.
  int64_t most_steps = int64_t{1} << 28;
};

}  // namespace lagline::ruby
