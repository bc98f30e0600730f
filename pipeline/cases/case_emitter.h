#pragma once

#include "formats/trail.h"
#include "pipeline/engine/ordered_stage.h"
#include "pipeline/engine/topology.h"

namespace lagline {

/// Stands in for a SourceRunner. It routes each batch at once, and throws the transactions away, so nothing is stored
/// or printed.
class CaseEmitter final : public Emitter {
 public:
  CaseEmitter(const Router& router, Reporter& source, std::optional<Router::FilterPlace> joiner, Instant now);

  /// Ends the groups that filters still hold, as their timeouts would.
  void release_groups();

  void emit(Batch batch, Transaction progress, Decoder decode) override;
  void emit_at_once(Batch batch, Transaction progress) override { emit(std::move(batch), std::move(progress), {}); }
  bool has_room_for(const std::string& /*tag*/, uint64_t /*bytes*/) override { return true; }
  void save(Transaction /*progress*/) override {}
  void flush() override {}
  void sync() override {}
  bool try_sync() override { return true; }
  void complete_round() override {}
  [[nodiscard]] bool stopping() const override { return false; }
  // Only a source that has started uses these.
  [[nodiscard]] Store& store() const override { fail("a test has no state"); }
  [[nodiscard]] MemoryBudget& memory() const override { fail("a test has no memory limit"); }
  [[nodiscard]] const Waker& waker() const override { fail("a test has no threads"); }

 private:
  void route(const Batch& from, const Record& record, bool is_rejected);

  const Router& router_;
  Reporter& source_;
  const std::optional<Router::FilterPlace> joiner_;
  const Trail trail_;
  OrderedStage stage_;
};

}  // namespace lagline
