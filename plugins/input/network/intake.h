#pragma once

#include <deque>
#include <map>

#include "pipeline/plugin/source.h"

namespace lagline::network {

/// Gathers the messages of one round of reading into a batch for each tag, so that they share their filtering and
/// their commit. A tag's records keep their order.
class Intake {
 public:
  void open(Emitter& emitter) { emitter_ = &emitter; }

  /// The batch to add records to. It is valid until the next call of any method, which may emit it, and so may block.
  Batch& batch_for(std::string_view tag) { return pile_for(tag).batch; }
  /// Sends the @ERROR label a message that does not parse.
  void reject(std::string_view tag, std::string_view message, Instant now);
  /// Runs `action` on the committing thread, once all that has been added so far is durable.
  void after_commit(Transaction::Action action) { actions_.push_back(std::move(action)); }

  void flush();
  [[nodiscard]] bool is_empty() const { return piles_.empty() && actions_.empty(); }

 private:
  struct Pile {
    Batch batch;
    std::vector<std::pair<Instant, std::string_view>> rejected;
    size_t counted_bytes = 0;
  };

  Pile& pile_for(std::string_view tag);

  Emitter* emitter_ = nullptr;
  std::deque<Pile> piles_;
  std::map<std::string_view, Pile*> pile_of_tag_;
  Pile* latest_ = nullptr;
  size_t bytes_ = 0;
  std::vector<Transaction::Action> actions_;
};

/// Why a tag from outside cannot be used, or nothing.
std::optional<std::string_view> fault_in_tag(std::string_view tag);

}  // namespace lagline::network
