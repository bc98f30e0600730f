#include "pipeline/stream/step_log.h"

namespace lagline {

std::vector<StepLog::Step> StepLog::open(const Store& store, std::string prefix) {
  prefix_ = std::move(prefix);
  std::vector<Step> steps;
  for (const auto& [number, bytes] : store.get_all(prefix_)) {
    keys_.push_back(prefix_ + number);
    for (ByteReader in(bytes); !in.at_end();) {
      steps.push_back({in.clock_reading(), in.varint(), std::string(in.text())});
    }
  }
  return steps;
}

void StepLog::add(const Step& step, size_t bytes) {
  unsaved_.signed_varint(epoch_nanos(step.time));
  unsaved_.varint(step.records);
  unsaved_.text(step.position);
  replay_size_ += bytes + sizeof step;
}

void StepLog::save(Transaction& transaction) {
  transaction.put(keys_.emplace_back(fmt::format("{}{:010}", prefix_, keys_.size())), unsaved_.str());
  unsaved_.clear();
}

void StepLog::clear(Transaction& transaction) {
  for (std::string& key : std::exchange(keys_, {})) transaction.erase(std::move(key));
  unsaved_.clear();
  replay_size_ = 0;
}

}  // namespace lagline
