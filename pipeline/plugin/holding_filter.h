#pragma once

#include "pipeline/plugin/filter.h"

namespace lagline {

class Routes;

/// A filter that holds records back to join them, such as the lines of a stack trace. It only says where a group starts
/// and ends. The engine shows it each source's records in order, keeps the open groups, and saves them in the same
/// commit as the source's position, so a crash neither splits nor loses one.
///
/// Records of different sources, files or tags are never in one group. Several sources may call it at once.
class HoldingFilter : public Filter {
 public:
  enum class Place {
    Outside,  // it ends the open group, and passes as it is
    First,    // it ends the open group, and starts the next
    Middle,
    Last,
  };

  /// Adds what keeps groups apart within a tag, such as those of stdout and stderr.
  virtual void append_group_key(const Record& /*record*/, std::string& /*key*/) const {}
  /// `group` has the open group's records, if there is one. `state` is the filter's to use, and is kept for as long as
  /// a group is open.
  [[nodiscard]] virtual Place place_of(const Record& record, std::span<const Record> group,
                                       std::string& state) const = 0;
  /// Adds what a group becomes to `batch`. The group's bytes last as long as the batch.
  virtual void join(std::span<const Record> group, Batch& batch) const = 0;
  /// A group ends when it has had no record for so long. Time in which its source was held up does not count.
  [[nodiscard]] virtual Duration timeout(std::span<const Record> group) const = 0;
  /// Where a group that times out goes. Null sends it on down its route.
  [[nodiscard]] virtual const Routes* timeout_routes() const { return nullptr; }

  void apply(Batch& /*batch*/, Batch& /*rejected*/, Reporter& /*reporter*/) const override {}
  [[nodiscard]] const HoldingFilter* as_holding() const final { return this; }
};

}  // namespace lagline
