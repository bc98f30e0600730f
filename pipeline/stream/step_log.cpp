#include "pipeline/stream/step_log.h"

namespace lagline {
namespace {

constexpr const char* kProgressSuffix = " progress";

}  // namespace

StepLog::Saved StepLog::open(const Store& store, std::string prefix) {
  prefix_ = std::move(prefix);
  Saved saved;
  for (const auto& [name, bytes] : store.get_all(prefix_)) {
    keys_.push_back(prefix_ + name);
    if (name.ends_with(kProgressSuffix)) {
      saved.progress.push_back(bytes);
      continue;
    }
    for (ByteReader in(bytes); !in.at_end();) {
      saved.steps.push_back({in.clock_reading(), in.varint(), std::string(in.text())});
    }
  }
  return saved;
}

void StepLog::add(const Step& step, size_t bytes) {
  unsaved_.signed_varint(epoch_nanos(step.time));
  unsaved_.varint(step.records);
  unsaved_.text(step.position);
  replay_size_ += bytes + sizeof step;
}

void StepLog::save(Transaction& transaction, std::string progress) {
  const std::string key = fmt::format("{}{:010}", prefix_, keys_.size());
  transaction.put(keys_.emplace_back(key), unsaved_.str());
  replay_size_ += progress.size();
  transaction.put(keys_.emplace_back(key + kProgressSuffix), std::move(progress));
  unsaved_.clear();
}

void StepLog::clear(Transaction& transaction) {
  for (std::string& key : std::exchange(keys_, {})) transaction.erase(std::move(key));
  unsaved_.clear();
  replay_size_ = 0;
}

}  // namespace lagline
