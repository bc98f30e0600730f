#pragma once

// The daemon's side of `lagline tap`. The request is "tap ID". Each line of the answer is one of these:
//
//   tapping PLUGIN   the first, once records are being collected
//   {...}            a record; see pipeline/record_line.h
//   skipped N        so many records are missing here
//   end              the daemon stops or reloads, and nothing was left out of the count
//   error TEXT       why there is no tap
//   plugin TEXT      a line of the table of plugins, which follows an unknown or empty ID

#include "pipeline/context/component_registry.h"
#include "pipeline/status/status_socket.h"

namespace lagline {

constexpr std::string_view kTapRequest = "tap ";

/// It must outlast the sessions that it gives out.
class TapServer {
 public:
  static constexpr std::string_view kTapping = "tapping ";
  static constexpr std::string_view kEnd = "end";
  static constexpr std::string_view kError = "error ";
  static constexpr std::string_view kPlugin = "plugin ";

  explicit TapServer(ComponentRegistry& components) : components_(components) {}

  /// One thread at a time may call it.
  std::variant<std::string, StatusSocket::Session> answer(std::string_view id);

 private:
  [[nodiscard]] std::string refuse(std::string_view id) const;
  [[nodiscard]] std::string place_of(const Reporter& plugin) const;

  ComponentRegistry& components_;
  std::atomic<int> taps_ = 0;
};

}  // namespace lagline
