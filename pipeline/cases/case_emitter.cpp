#include "pipeline/cases/case_emitter.h"

namespace lagline {

CaseEmitter::CaseEmitter(const Router& router, Reporter& source, std::optional<Router::FilterPlace> joiner, Instant now)
    : router_(router), source_(source), joiner_(joiner), trail_(now), stage_(source, joiner, [] {
        return Duration::zero();
      }) {}

void CaseEmitter::emit(Batch batch, Transaction /*progress*/, Decoder decode) {
  Batch rejected(batch.tag);
  if (decode) decode(batch, rejected);
  stage_.set_file(batch.file);
  for (const Record& record : batch.records) route(batch, record, false);
  for (const Record& record : rejected.records) route(batch, record, true);
}

/// One at a time, since an output that changes tags keeps a batch's order only within each tag.
void CaseEmitter::route(const Batch& from, const Record& record, bool is_rejected) {
  Batch batch(from.tag);
  Batch rejected(from.tag);
  batch.file = from.file;
  Record& added = (is_rejected ? rejected : batch).add(record);
  added.time_is_estimated |= is_rejected;
  if (added.trail == nullptr) added.trail = &trail_;
  Transaction transaction;
  transaction.ordered_stage = &stage_;
  router_.deliver(batch, rejected, transaction, source_, joiner_);
}

void CaseEmitter::release_groups() {
  // One filter's result may be held by the next, or go round in a loop.
  constexpr int kMaxRounds = 32;
  for (int round = 0; round < kMaxRounds; ++round) {
    for (const std::string& key : stage_.keys()) {
      Transaction transaction;
      transaction.ordered_stage = &stage_;
      stage_.release(key, transaction);
    }
  }
  std::map<const Reporter*, int64_t> held;
  stage_.count_held(held);
  for (const auto& each : held) source_.count_dropped("routing_loop", each.second);
}

}  // namespace lagline
