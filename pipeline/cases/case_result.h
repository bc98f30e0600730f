#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/instant.h"

namespace lagline {

/// What a config has made of a case's input.
struct CaseResult {
  struct OutputRecord {
    std::string tag;
    Instant time;
    bool time_is_estimated = false;
    std::string json;
  };
  struct Drops {
    uint64_t count = 0;
    std::string plugins;  // that have dropped them
  };

  std::map<std::string, std::vector<OutputRecord>> outputs;  // every destination, by id
  std::map<std::string, Drops> drops;                        // by reason
  std::vector<std::string> notes;                            // on how the run differs from the daemon's

  /// The keys `expect` and `dropped` of a case that passes with this result.
  [[nodiscard]] std::string to_yaml() const;
};

/// With all the digits that it needs.
std::string exact_iso8601(Instant time);

}  // namespace lagline
