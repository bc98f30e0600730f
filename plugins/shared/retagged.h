#pragma once

#include <deque>
#include <unordered_map>

#include "pipeline/plugin/output.h"

namespace lagline {

/// Sorts a batch's records by their new tags, for an output that emits them again. Those of one tag stay in order.
class Retagged {
 public:
  /// The record's bytes must last until emit() returns.
  void add(const Routes& routes, const std::string& tag, const Record& record) {
    Batch*& batch = by_tag_[&routes][tag];
    if (batch == nullptr) batch = &parts_.emplace_back(&routes, Batch(tag)).second;
    batch->add(record);
  }

  /// Counts them as passed on by `sender`.
  void emit(Transaction& transaction, Reporter& sender) {
    for (auto& [routes, batch] : parts_) routes->reroute(batch, transaction, sender);
  }

 private:
  std::deque<std::pair<const Routes*, Batch>> parts_;
  std::map<const Routes*, std::unordered_map<std::string, Batch*>> by_tag_;
};

}  // namespace lagline
