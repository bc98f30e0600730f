#include "pipeline/replay/replay_server.h"

#include "formats/text.h"

namespace lagline {
namespace {

constexpr int kMaxReplaySessions = 4;

std::string answer_line(std::string_view kind, std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return fmt::format("{}{}\n", kind, text);
}

}  // namespace

std::string ReplayServer::encode(const ReplayRequest& request) {
  return fmt::format("{}{}\n{}\n{}", kReplayRequest, to_millis(request.patience), request.from_buffer,
                     request.output_id);
}

std::variant<std::string, StatusSocket::Session> ReplayServer::answer(std::string_view request) {
  constexpr int64_t kLongestPatience = int64_t{365} * 86'400'000;
  const std::vector<std::string_view> parts = split(request, '\n');
  const std::optional<int64_t> millis = parts.size() == 3 ? parse_integer(parts[0]) : std::nullopt;
  if (!millis) return answer_line(kError, "no output or buffer has such a name");
  if (sessions_ >= kMaxReplaySessions) return answer_line(kError, "other replays are already waiting for their turn");
  const ReplayRequest asked{std::string(parts[2]), std::string(parts[1]),
                            std::chrono::milliseconds(std::clamp<int64_t>(*millis, 0, kLongestPatience))};
  ++sessions_;
  const std::shared_ptr<void> counted(nullptr, [this](void*) { --sessions_; });
  return [this, asked, counted](Caller& caller) {
    caller.send("\n");
    try {
      caller.send(run(asked, caller));
    } catch (const Error& error) {
      caller.send(answer_line(kError, error.what()));
    }
  };
}

/// Returns the end of the answer. While it holds the lock it never waits for the caller, since close() would too.
std::string ReplayServer::run(const ReplayRequest& request, Caller& caller) {
  const Replay::Watcher watcher{[&](std::string_view text) { caller.offer(answer_line(kNote, std::string(text))); },
                                [&](Duration time) { return caller.wait(time) && !is_closed_; }};
  std::unique_lock lock(running_, std::try_to_lock);
  if (!lock) watcher.tell("Waiting for another replay to end.");
  while (!lock && watcher.wait(std::chrono::milliseconds(50))) lock = std::unique_lock(running_, std::try_to_lock);
  if (!lock || is_closed_) fail("the daemon is stopping or reloading, or runs with --once; try again after that");

  Replay replay(topology_, request);
  replay.run(watcher);
  const Replay::Outcome outcome = replay.outcome();
  std::string text;
  for (const std::string& line : outcome.lines) text += answer_line(kResult, line);
  if (is_closed_ && !outcome.is_complete) {
    text += answer_line(kResult, "The daemon is stopping or reloading. Run the replay again to go on.");
  }
  return text + answer_line(outcome.is_complete ? kComplete : kIncomplete, "");
}

void ReplayServer::close() {
  is_closed_ = true;
  const std::lock_guard lock(running_);
}

}  // namespace lagline
