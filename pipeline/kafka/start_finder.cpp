#include "pipeline/kafka/start_finder.h"

#include <climits>
#include <thread>

namespace lagline::kafka {
namespace {

constexpr Duration kShortestLookUp = std::chrono::seconds(3);
/// A look-up cannot be cancelled, so a stop may have to wait this long.
constexpr Duration kLongestLookUp = std::chrono::seconds(10);

}  // namespace

template <class Answer>
std::optional<Answer> StartFinder::ask(int tries, const std::function<Result<Answer>(Duration)>& request) const {
  for (Duration timeout = kShortestLookUp; tries-- > 0 && !is_cancelled;
       timeout = std::min(2 * timeout, kLongestLookUp)) {
    const auto began = std::chrono::steady_clock::now();
    const Result<Answer> answer = request(timeout);
    if (answer) return *answer;
    note_failure(fmt::format("cannot settle where to start: {}", answer.reason()));
    std::this_thread::sleep_until(began + std::chrono::milliseconds(500));
  }
  return std::nullopt;
}

Commits StartFinder::choose_starts(const Offsets& partitions) const {
  // Without these, any start might skip or repeat records.
  Commits starts = ask<Commits>(INT_MAX, [&](Duration timeout) {
                     return fetch_commits(client, partitions, timeout);
                   }).value_or(Commits());
  Offsets fresh;
  for (const auto& [name, commit] : starts) {
    if (commit.offset < 0) fresh[name] = 0;
  }
  if (fresh.empty() || start == Instant::min()) return starts;
  Commits chosen;
  for (const auto& [name, offset] : search(fresh)) chosen[name] = starts[name] = {offset, start};
  // Before anything is read, so that after a crash the next reader starts here and not at its own "now".
  ask<size_t>(3, [&](Duration timeout) { return store_commits(client, chosen, timeout); });
  return starts;
}

/// Returns `partitions` as they are if it fails. That only costs time, since older messages are skipped anyway.
Offsets StartFinder::search(const Offsets& partitions) const {
  const auto at = [&](int64_t time) {
    return ask<Offsets>(3, [&](Duration timeout) { return offsets_at(client, partitions, time, timeout); });
  };
  std::optional<Offsets> found = at(std::max<int64_t>(0, epoch_millis(start)));
  const std::optional<Offsets> firsts = found ? at(kFirstOffset) : std::nullopt;
  const std::optional<Offsets> ends = firsts ? at(kEndOffset) : std::nullopt;
  if (!ends) return partitions;
  for (auto& [name, offset] : *found) {
    // Messages may have come since the search, so it starts some way back.
    constexpr int64_t kMargin = 10'000;
    if (offset < 0) offset = std::max({int64_t{0}, firsts->at(name), ends->at(name) - kMargin});
  }
  return *found;
}

}  // namespace lagline::kafka
