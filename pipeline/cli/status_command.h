#pragma once

#include <optional>
#include <string>

#include "pipeline/context/host.h"

namespace lagline {

/// What the commands that ask the running daemon have in common.
struct DaemonClient {
  static constexpr int kNeedsAttention = 3;
  static constexpr int kNoAnswer = 4;

  std::string config_path;
  bool is_yaml = false;
  std::string root_dir;  // if empty, the config's

  /// The daemon's root_dir. Throws Error for a config with bad syntax or a bad <system>.
  [[nodiscard]] std::string find_root_dir(const Host& host) const;
  [[noreturn]] void fail_for_no_daemon(const std::string& folder) const;
};

/// `lagline status` and `lagline forget`.
struct StatusCommand : DaemonClient {
  bool as_json = false;

  // These return the exit status: 0, or one of the above. They throw Error for a bad config or an unknown name.
  [[nodiscard]] int show(const Host& host) const;
  [[nodiscard]] int forget(const std::string& name, const Host& host) const;

 private:
  /// It logs why, if there is no answer.
  [[nodiscard]] std::optional<std::string> ask(std::string_view request, const Host& host) const;
};

}  // namespace lagline
