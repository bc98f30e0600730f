#pragma once

#include <string>

#include "formats/bytes.h"
#include "pipeline/flow/status.h"

namespace lagline {

constexpr std::string_view kOwnDowntime = "own_downtime";

/// Evidence of one trouble.
struct Finding {
  Status status = Status::Late;
  std::string subject;  // a plugin's id, a sender, a group or a node
  std::string blame;    // a hop, or empty
  std::string cause;    // likewise
  std::string reason;   // a sentence
  Instant since;
  bool is_about_a_sender = false;  // so a lagline downstream keeps the subject
  uint32_t relays = 0;             // how many laglines have passed it on
  /// How bad it is now, for its trend: a delay in seconds, a share of the records, or 0. It is not stored.
  double extent = 0;

  void write(ByteWriter& out) const;
  /// Cuts texts that are too long. Throws Error.
  static Finding read(ByteReader& in);
};

/// `text` as valid UTF-8, and no longer than a name may be.
std::string bounded_name(std::string_view text);
std::string bounded_sentence(std::string_view text);

}  // namespace lagline
