#pragma once

// The daemon's side of `lagline replay`. The request is "replay ", then the patience in ms, the buffer's name and the
// output's id, with a newline between them. Each line of the answer is empty or one of these:
//
//   note TEXT              progress
//   result TEXT            a line of the outcome
//   complete, incomplete   the last line, after the outcome
//   error TEXT             the last line, in place of an outcome

#include "pipeline/replay/replay.h"
#include "pipeline/status/status_socket.h"

namespace lagline {

constexpr std::string_view kReplayRequest = "replay ";

/// Runs one replay at a time. It must outlast the sessions that it gives out.
class ReplayServer {
 public:
  static constexpr std::string_view kNote = "note ";
  static constexpr std::string_view kResult = "result ";
  static constexpr std::string_view kComplete = "complete";
  static constexpr std::string_view kIncomplete = "incomplete";
  static constexpr std::string_view kError = "error ";

  static std::string encode(const ReplayRequest& request);

  explicit ReplayServer(Topology& topology) : topology_(topology) {}

  /// One thread at a time may call it.
  std::variant<std::string, StatusSocket::Session> answer(std::string_view request);
  /// Returns once no replay adds to a buffer any more. Call it before the engine stops.
  void close();

 private:
  std::string run(const ReplayRequest& request, Caller& caller);

  Topology& topology_;
  std::atomic<int> sessions_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::mutex running_;
};

}  // namespace lagline
