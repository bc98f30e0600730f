#include "pipeline/kafka/offset_committer.h"

#include <librdkafka/rdkafka.h>

namespace lagline::kafka {
namespace {

bool is_due_to_a_rebalance(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS || error == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID || error == RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
}

}  // namespace

void OffsetCommitter::assign(const PartitionName& name, int64_t committed) {
  Place& place = places_[name];
  place.is_assigned = true;
  place.floor = committed;
  // A rebalance refuses the commits that come too late for it.
  place.owes_commit = place.acknowledged > std::max<int64_t>(committed, -1);
}

void OffsetCommitter::revoke(const PartitionName& name) {
  Place& place = places_[name];
  place = {.acknowledged = place.acknowledged};
}

void OffsetCommitter::reset(const PartitionName& name) {
  Place& place = places_[name];
  place = {.is_assigned = place.is_assigned};
}

void OffsetCommitter::acknowledge(const PartitionName& name, int64_t offset) {
  Place& place = places_[name];
  if (offset >= place.floor && std::exchange(place.acknowledged, offset) != offset) place.owes_commit = true;
}

/// The coordinator answers in order and waits for its replicas, so a queue of commits would starve the heartbeats.
void OffsetCommitter::send_if_idle(const Client& client) {
  if (under_way_ == 0 && std::chrono::steady_clock::now() >= retry_at_) send(client);
}

void OffsetCommitter::send(const Client& client) {
  // librdkafka would keep them for session.timeout.ms, and could not be closed until then.
  if (client.is_cut_off()) return;
  Offsets offsets;
  for (auto& [name, place] : places_) {
    if (place.is_assigned && std::exchange(place.owes_commit, false)) offsets[name] = place.acknowledged;
  }
  if (!offsets.empty() && rd_kafka_commit(client.handle(), list_of(offsets).get(), /*async=*/1) == 0) ++under_way_;
}

void OffsetCommitter::note_answer(const Client& client, int error, const rd_kafka_topic_partition_list_s* list) {
  // The answer to store_commits() comes here too.
  if (under_way_ > 0) --under_way_;
  if (list == nullptr) return;
  std::optional<Backlog> refusal;
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    const rd_kafka_resp_err_t code = entry.err != 0 ? entry.err : static_cast<rd_kafka_resp_err_t>(error);
    const bool is_a_fault = code != RD_KAFKA_RESP_ERR_NO_ERROR && !is_due_to_a_rebalance(code);
    if (is_a_fault && !refusal)
      client.report(fmt::format("cannot commit offsets: {}", rd_kafka_err2str(code)), refusal);
    Place& place = places_[{entry.topic, entry.partition}];
    if (!place.is_assigned || place.acknowledged < std::max<int64_t>(place.floor, 0)) continue;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      place.fault.reset();
    } else {
      place.owes_commit = true;
      retry_at_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
      if (is_a_fault && !place.fault) place.fault = refusal;
    }
  }
}

std::optional<Backlog> OffsetCommitter::fault() const {
  const auto failing = std::ranges::find_if(places_, [](const auto& each) { return each.second.fault.has_value(); });
  return failing != places_.end() ? failing->second.fault : std::nullopt;
}

}  // namespace lagline::kafka
