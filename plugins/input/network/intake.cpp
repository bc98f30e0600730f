#include "plugins/input/network/intake.h"

namespace lagline::network {
namespace {

constexpr size_t kFullBatch = 512 << 10;
constexpr size_t kMostBytes = 2 << 20;
constexpr size_t kMostTags = 1024;
constexpr size_t kLongestTag = 1024;

}  // namespace

Intake::Pile& Intake::pile_for(std::string_view tag) {
  if (latest_ != nullptr) {
    const size_t held = latest_->batch.arena().bytes_held();
    bytes_ += held - std::exchange(latest_->counted_bytes, held);
    if (held >= kFullBatch || bytes_ >= kMostBytes || piles_.size() >= kMostTags) flush();
  }
  if (latest_ != nullptr && latest_->batch.tag == tag) return *latest_;
  if (const auto known = pile_of_tag_.find(tag); known != pile_of_tag_.end()) return *(latest_ = known->second);
  latest_ = &piles_.emplace_back(Pile{Batch(std::string(tag))});
  pile_of_tag_.emplace(latest_->batch.tag, latest_);
  return *latest_;
}

void Intake::reject(std::string_view tag, std::string_view message, Instant now) {
  Pile& pile = pile_for(tag);
  pile.rejected.emplace_back(now, pile.batch.arena().copy(message));
}

void Intake::flush() {
  pile_of_tag_.clear();
  latest_ = nullptr;
  bytes_ = 0;
  for (; !piles_.empty(); piles_.pop_front()) {
    Pile& pile = piles_.front();
    if (!pile.rejected.empty()) {
      emitter_->emit(std::move(pile.batch), {}, [messages = std::move(pile.rejected)](Batch&, Batch& rejected) {
        for (const auto& [time, text] : messages) rejected.add(time).set_text("unmatched_line", text);
      });
    } else if (!pile.batch.records.empty()) {
      emitter_->emit(std::move(pile.batch));
    }
  }
  if (actions_.empty()) return;
  // Transactions take effect in order, so this one is durable only when all before it are.
  Transaction replies;
  for (Transaction::Action& action : std::exchange(actions_, {})) replies.after_commit(std::move(action));
  emitter_->save(std::move(replies));
}

std::optional<std::string_view> fault_in_tag(std::string_view tag) {
  if (tag.empty()) return "the tag is empty";
  if (tag.size() > kLongestTag) return "the tag is longer than 1024 bytes";
  return std::nullopt;
}

}  // namespace lagline::network
