#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "formats/bytes.h"

namespace lagline {

/// The pauses between the signs of life of a sender that is not lagline.
class Rhythm {
 public:
  /// `broke_it` says that the pause was reported as a silence.
  void note_pause(Duration pause, bool broke_it) {
    // The first such pause is taken for an outage. After a second, pausing is what this sender does.
    if (pause <= Duration::zero() || (broke_it && !std::exchange(was_broken_, true))) return;
    ++pauses_;
    total_ += pause;
    longest_ = std::max(longest_, pause);
  }

  /// How long a silence breaks it. Nothing until it has been steady for long enough to tell.
  [[nodiscard]] std::optional<Duration> limit(Duration late_after) const {
    const bool is_regular = pauses_ >= 10 && 2 * longest_ <= 3 * total_ / pauses_;
    const bool is_steady = (is_regular || pauses_ >= 30) && total_ >= 4 * late_after;
    return is_steady ? std::optional(std::max(late_after, (is_regular ? 3 : 4) * longest_)) : std::nullopt;
  }

  [[nodiscard]] Duration longest_pause() const { return longest_; }
  [[nodiscard]] Duration length() const { return total_; }

  void write(ByteWriter& out) const {
    for (const int64_t number : {pauses_, total_.count(), longest_.count()}) out.signed_varint(number);
    out.varint(was_broken_ ? 1 : 0);
  }
  /// Throws Error.
  void read(ByteReader& in) {
    constexpr int64_t kMost = INT64_MAX / 8;
    pauses_ = in.signed_within(0, kMost);
    total_ = Duration(in.signed_within(0, kMost));
    longest_ = Duration(in.signed_within(0, kMost));
    was_broken_ = in.varint() != 0;
  }

 private:
  int64_t pauses_ = 0;
  Duration total_{0};
  Duration longest_{0};
  bool was_broken_ = false;
};

}  // namespace lagline
