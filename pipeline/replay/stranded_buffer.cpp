#include "pipeline/replay/stranded_buffer.h"

namespace lagline {

struct StrandedBuffer::Snapshot {
  Snapshot(const std::string& root, const Host& host, const std::string& name)
      : store(host.disk, root, host.clock, Store::Access::Snapshot), log(store, name, {}) {}

  Store store;
  BufferLog log;
};

StrandedBuffer::StrandedBuffer(std::string name, Store& store, const Host& host, const BufferOptions& options,
                               Reporter& output, StrandedRecords& stranded)
    : name_(std::move(name)),
      store_(store),
      output_(output),
      stranded_(stranded),
      snapshot_(std::make_shared<Snapshot>(store.root(), host, name_)),
      fragments_(options),
      index_(options, fragments_) {
  std::vector<Damage> damage;
  Transaction cursor;
  const uint64_t missing = snapshot_->log.load(index_, host.clock.now(), damage, cursor);
  store_.submit(std::move(cursor));
  count_damage(damage, missing);
}

void StrandedBuffer::take_part(uint64_t bytes, const Taker& take, Transaction& transaction) {
  BufferLog& log = snapshot_->log;
  BufferLog::Reader reader(log);
  for (uint64_t taken = 0; taken < bytes && !index_.chunks().empty();) {
    IndexedChunk& chunk = index_.take(index_.chunks().begin()->first);
    size_t count = 0;
    for (; count < chunk.fragments.size() && taken < bytes; ++count) {
      const ChunkFragment& fragment = chunk.fragments[count];
      Batch batch("");
      const BufferLog::Reader::Contents found = reader.read(fragment, batch);
      if (found.intact() > 0) take(batch, found.ids);
      count_damage(found.damage, fragment.records - found.intact());
      taken += fragment.weight;
    }
    log.remove_first_fragments(index_, chunk, count, transaction);
  }
  // The transaction refers to the log, and outlasts this object if its commit fails.
  transaction.after_commit([kept = snapshot_] {});
}

void StrandedBuffer::delete_what_has_left() {
  if (!index_.chunks().empty()) return;
  BufferLog::remove(store_, name_);
  stranded_.remove_buffer(name_);
  is_deleted_ = true;
}

void StrandedBuffer::count_damage(std::span<const Damage> damage, uint64_t lost) {
  if (lost > 0) output_.count_in(lost);
  snapshot_->log.report_damage(damage, lost, output_);
  damaged_ += lost;
}

}  // namespace lagline
