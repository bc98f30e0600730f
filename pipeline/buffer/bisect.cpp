#include "pipeline/buffer/bisect.h"

#include <random>

namespace lagline {
namespace {

/// After so many refusals of single records, with none accepted since, the rest is only sampled.
constexpr size_t kMaxUnexplainedRefusals = 16;

class Bisection {
 public:
  Bisection(Chunk& chunk, const RangeSender& send, std::span<const uint64_t> order)
      : chunk_(chunk), send_(send), order_(order), tells_records_apart_(chunk.were_others_accepted()) {}

  void run(std::span<const uint64_t> counts) {
    uint64_t first = 0;
    for (const uint64_t count : counts) send(std::exchange(first, first + count), count);
    // A long run of refusals up to the end may mean that the destination has begun to refuse everything.
    const bool are_explained = has_accepted_ && refused_.size() < kMaxUnexplainedRefusals;
    if (!refused_.empty() && !are_explained) throw Postponed(refused_.back().second);
    mark_refusals();
    for (const auto& [start, count] : std::exchange(unsampled_, {})) send(start, count);
  }

 private:
  void send(uint64_t first, uint64_t count) {
    if (count == 0) return;
    if (const std::optional<std::string> refusal = send_(first, count)) return split(first, count, *refusal);
    has_accepted_ = true;
    tells_records_apart_ |= !refused_.empty();
    for (uint64_t i = first; i < first + count; ++i) chunk_.mark_delivered(place_of(i));
    mark_refusals();
  }

  void split(uint64_t first, uint64_t count, const std::string& refusal) {
    if (count == 1) {
      refused_.emplace_back(place_of(first), refusal);
      if (tells_records_apart_) mark_refusals();
    } else if (refused_.size() < kMaxUnexplainedRefusals) {
      send(first, count / 2);
      send(first + count / 2, count - count / 2);
    } else {
      // Another record on each try, so that the good ones are found in the end.
      const uint64_t before = std::uniform_int_distribution<uint64_t>(0, count - 1)(random_);
      send(first + before, 1);
      unsampled_.emplace_back(first, before);
      unsampled_.emplace_back(first + before + 1, count - before - 1);
    }
  }

  void mark_refusals() {
    for (const auto& [place, why] : std::exchange(refused_, {})) chunk_.mark_refused(place, why);
  }

  [[nodiscard]] uint64_t place_of(uint64_t i) const { return order_.empty() ? i : order_[i]; }

  Chunk& chunk_;
  const RangeSender& send_;
  std::span<const uint64_t> order_;
  bool tells_records_apart_;  // it has accepted a record after refusing one
  bool has_accepted_ = false;
  std::vector<std::pair<uint64_t, std::string>> refused_;  // not yet known to be the records' fault
  std::vector<std::pair<uint64_t, uint64_t>> unsampled_;   // first places and counts
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace

void send_in_parts(Chunk& chunk, std::span<const uint64_t> counts, const RangeSender& send,
                   std::span<const uint64_t> order) {
  Bisection(chunk, send, order).run(counts);
}

}  // namespace lagline
