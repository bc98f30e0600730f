#include "plugins/input/network/message_batcher.h"

#include "formats/tag.h"
#include "formats/text.h"

namespace lagline::network {
namespace {

constexpr size_t kFullBatch = 512 << 10;
constexpr size_t kMaxBytes = 2 << 20;
constexpr size_t kGrowthInDecoding = 2;
constexpr size_t kMaxTags = 1024;

}  // namespace

MessageBatcher::PendingBatch& MessageBatcher::pending_for(std::string_view tag) {
  if (latest_ != nullptr) {
    const size_t encoded = latest_->decoder.entries.size() * sizeof(Encoded);
    const size_t held = latest_->batch.arena().bytes_held() * (encoded > 0 ? kGrowthInDecoding : 1) + encoded;
    bytes_ += held - std::exchange(latest_->counted_bytes, held);
    if (held >= kFullBatch || bytes_ >= kMaxBytes || pending_.size() >= kMaxTags) flush();
  }
  if (latest_ != nullptr && latest_->batch.tag == tag) return *latest_;
  if (const auto known = pending_of_tag_.find(tag); known != pending_of_tag_.end()) return *(latest_ = known->second);
  latest_ = &pending_.emplace_back(PendingBatch{Batch(std::string(tag)), {reporter_}});
  pending_of_tag_.emplace(latest_->batch.tag, latest_);
  return *latest_;
}

void MessageBatcher::add_entries(std::string_view tag, std::span<const forward::Entry> entries,
                                 const Context& context) {
  // A few at a time, so that a large message becomes many ordinary batches.
  constexpr size_t kBytesAtOnce = 16 << 10;
  while (!entries.empty()) {
    PendingBatch& pending = pending_for(tag);
    Arena& arena = pending.batch.arena();
    Context* own = std::construct_at(arena.allocate<Context>(1), context);
    if (!context.extra.empty()) own->extra = Value::object(context.extra).clone(arena).fields();
    for (size_t bytes = 0; !entries.empty() && bytes < kBytesAtOnce; entries = entries.subspan(1)) {
      const forward::Entry& entry = entries.front();
      pending.decoder.entries.push_back({{entry.time, arena.copy(entry.record), arena.copy(entry.metadata)}, own});
      bytes += sizeof(Encoded) + entry.record.size() + entry.metadata.size();
    }
  }
}

void MessageBatcher::Decoder::operator()(Batch& batch, Batch& rejected) const {
  for (const auto& [time, text] : unparsed) rejected.add(time).set_text("unmatched_line", text);
  batch.records.reserve(batch.records.size() + entries.size());
  for (const auto& [entry, context] : entries) {
    // The bytes have been checked for all but their number of values.
    const Result<Value> fields = MsgpackReader(entry.record).read(batch.arena());
    const Result<Value> metadata = entry.metadata.empty() ? Value() : MsgpackReader(entry.metadata).read(batch.arena());
    if (!fields || !metadata) {
      reporter->count_dropped(kTooManyValuesReason, 1, [&] {
        return fmt::format("refusing a record with the tag {}: {}", printable(batch.tag), kTooManyValues.reason);
      });
      rejected.add(entry.time).set_text("unmatched_line", entry.record);
      continue;
    }
    Record& record = batch.add(entry.time, *fields);
    if (!metadata->is_null()) record.set_metadata(*metadata);
    record.trail = &context->trail;
    record.time_is_estimated = context->time_is_estimated;
    for (const Field& field : context->extra) record.set(field.key, field.value);
  }
}

void MessageBatcher::reject(std::string_view tag, std::string_view message, Instant now) {
  PendingBatch& pending = pending_for(tag);
  pending.decoder.unparsed.emplace_back(now, pending.batch.arena().copy(message));
}

void MessageBatcher::flush() {
  pending_of_tag_.clear();
  latest_ = nullptr;
  bytes_ = 0;
  for (; !pending_.empty(); pending_.pop_front()) {
    PendingBatch& pending = pending_.front();
    if (!pending.decoder.entries.empty() || !pending.decoder.unparsed.empty()) {
      emitter_->emit(std::move(pending.batch), {}, std::move(pending.decoder));
    } else if (!pending.batch.records.empty()) {
      emitter_->emit(std::move(pending.batch));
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
