#include "pipeline/engine/admission.h"

#include "pipeline/flow/bounded_queue.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

// How far a source that asked first may go over a limit, where it was told yes by mistake. That happens to a tag's
// first batch behind a plugin that changes tags, and when two sources ask at once.
constexpr int64_t kMaxOvershoot = 8 << 20;
// A source asks again much sooner than this, for as long as it has something to emit.
constexpr Duration kForgetRefusals = std::chrono::seconds(1);

}  // namespace

Admission::Admission(const Topology::Input& input, const ComponentRegistry& components, Store& store,
                     const Clock& clock, const std::atomic<bool>& stopping)
    : input_(input), store_(store), clock_(clock), stopping_(stopping), key_("overfilled/" + input.reporter->id()) {
  const std::string saved = store.get(key_).value_or("");
  for (ByteReader in(saved); !in.at_end();) {
    const std::string tag(in.text());
    const std::string_view owner = in.text();
    for (BoundedQueue* queue : components.queues) {
      if (queue->owner() != owner) continue;
      BoundedQueue*& fullest = overfilled_[tag];
      if (fullest == nullptr || queue->room() < fullest->room()) fullest = queue;
    }
  }
}

std::vector<BoundedQueue*> Admission::queues_for(const std::string& tag) const {
  std::vector<BoundedQueue*> queues;
  input_.router->find_queues(tag, queues);
  if (const auto found = overfilled_.find(tag); found != overfilled_.end()) queues.push_back(found->second);
  return queues;
}

bool Admission::has_ample_room(const std::string& tag, uint64_t bytes) const {
  const auto has_room = [&](const BoundedQueue* queue) { return queue->room() >= static_cast<int64_t>(bytes); };
  return asks_first_ && !refused_.contains(tag) && std::ranges::all_of(queues_for(tag), has_room);
}

bool Admission::has_room_for(const std::string& tag, uint64_t bytes) {
  asks_first_ = true;
  for (BoundedQueue* queue : queues_for(tag)) {
    if (!queue->takes(bytes)) queue->make_room(bytes);
    if (queue->takes(bytes)) continue;
    refuse(tag, *queue);
    return false;
  }
  allow(tag);
  return true;
}

bool Admission::must_wait(const Transaction::SpaceRequest& demand) const {
  if (!is_enforced_ || stopping_) return false;
  return asks_first_ ? demand.queue->room() < -kMaxOvershoot && !demand.queue->is_empty()
                     : !demand.queue->takes(demand.bytes);
}

void Admission::admit(Transaction& transaction, const std::function<void()>& while_waiting) {
  for (const Transaction::SpaceRequest& demand : transaction.space_requests()) {
    if (!must_wait(demand)) continue;
    const TaskStats::BlockedScope holding(*input_.stats, demand.queue->owner());
    for (demand.queue->make_room(demand.bytes); must_wait(demand); demand.queue->make_room(demand.bytes)) {
      while_waiting();
      if (must_wait(demand)) demand.queue->wait_for_room();
    }
  }
  for (const Transaction::SpaceRequest& demand : transaction.space_requests())
    demand.queue->reserve(demand.bytes, transaction);
}

void Admission::note_entered(const std::string& tag, Transaction& transaction) {
  for (const Transaction::SpaceRequest& demand : transaction.space_requests()) {
    const int64_t room = demand.queue->room();
    if (room >= 0) continue;
    const bool was_let_in = stopping_ && room < (asks_first_ ? -kMaxOvershoot : 0);
    if (!was_let_in && !asks_first_) continue;
    BoundedQueue*& noted = overfilled_[was_let_in ? "" : tag];
    if (std::exchange(noted, demand.queue) != demand.queue) save(transaction);
  }
}

bool Admission::is_held_from_last_run() {
  const auto found = overfilled_.find("");
  if (found == overfilled_.end()) return false;
  BoundedQueue& queue = *found->second;
  if (!queue.takes(0)) queue.make_room(0);
  const bool is_held = !queue.takes(0);
  is_held ? refuse("", queue) : allow("");
  return is_held;
}

void Admission::rest() {
  if (refused_.empty() || clock_.uptime() - last_refusal_ < kForgetRefusals) return;
  refused_.clear();
  input_.stats->resume();
}

void Admission::refuse(const std::string& tag, const BoundedQueue& queue) {
  if (refused_.empty()) input_.stats->pause(queue.owner());
  refused_.insert(tag);
  last_refusal_ = clock_.uptime();
}

void Admission::allow(const std::string& tag) {
  if (refused_.erase(tag) > 0 && refused_.empty()) input_.stats->resume();
  if (overfilled_.erase(tag) == 0) return;
  Transaction transaction;
  save(transaction);
  store_.submit(std::move(transaction));
}

void Admission::save(Transaction& transaction) const {
  if (overfilled_.empty()) return transaction.erase(key_);
  ByteWriter out;
  for (const auto& [tag, queue] : overfilled_) {
    out.text(tag);
    out.text(queue->owner());
  }
  transaction.put(key_, out.str());
}

}  // namespace lagline
