// A Buffer at the start of a run: it takes up what earlier runs stored, also under another name or other settings.

#include <functional>

#include "pipeline/buffer/buffer.h"

namespace lagline {
namespace {

constexpr uint64_t kMostBytesCutAgain = 8 << 20;
// A journal entry under this and a buffer's name lets an adoption carry on after a crash.
constexpr const char* kAdopting = "buffer-adopting/";

}  // namespace

void Buffer::open(Store& store) {
  store_ = &store;
  if (!BufferLog::is_unowned(store, name_) && BufferLog::is_unowned(store, name_without_id_)) {
    Transaction note;
    note.put(kAdopting + name_, "");
    store.submit(std::move(note));
  }
  log_.emplace(store, name_, *options_.total_limit_size);
  courier_.emplace(Courier::Route{
      plan_.output, plan_.secondary, options_.disable_chunk_backup ? "" : store.root() + "/backup/" + name_, *log_,
      host_.disk, reporter_, [this] { return emitter_->stopping(); },
      [this] { return time_left() <= Duration::zero(); }, std::bind_front(&Buffer::note_damage, this)});

  load(*log_, index_);
  if (index_.records() > 0) {
    reporter_.log(LogLevel::Info, "{} records wait in {}/buffers/{}", index_.records(), store.root(), name_);
  }

  std::vector<uint64_t> cut_otherwise;
  for (const auto& [number, chunk] : index_.chunks()) {
    if (!chunk.values) cut_otherwise.push_back(number);
  }
  for (const uint64_t number : cut_otherwise) cut_again(*log_, index_, number);
}

void Buffer::load(BufferLog& log, ChunkIndex& index) {
  std::vector<Damage> damage;
  const uint64_t missing = log.load(index, host_.clock.now(), damage);
  reporter_.count_in(index.records() + missing);
  report_damage(log, damage, missing);
}

void Buffer::report_damage(const BufferLog& log, std::span<const Damage> damage, uint64_t lost) const {
  reporter_.count_event("damage", damage.size());
  for (const Damage& each : damage) reporter_.log(LogLevel::Error, "{}", log.set_aside(each));
  reporter_.count_dropped("damaged", lost,
                          [&] { return fmt::format("{} buffered records are damaged or missing", lost); });
}

void Buffer::adopt() {
  if (!store_->get(kAdopting + name_)) return;
  if (BufferLog::is_unowned(*store_, name_without_id_)) {
    BufferLog& log = adopted_log_.emplace(*store_, name_without_id_, *options_.total_limit_size);
    ChunkIndex index(options_, cutter_);
    load(log, index);
    if (index.records() > 0) {
      reporter_.log(LogLevel::Info, "taking over {} records from the buffer {}", index.records(), name_without_id_);
    }
    while (!index.chunks().empty()) cut_again(log, index, index.chunks().begin()->first);
  }
  Transaction done;
  done.erase(kAdopting + name_);
  store_->submit(std::move(done));
}

/// Moves the records of a chunk from an earlier config into chunks of the present one, a part in each commit.
void Buffer::cut_again(BufferLog& log, ChunkIndex& index, uint64_t chunk_number) {
  const bool in_memory = in_memory_.exchange(false);
  IndexedChunk& chunk = index.take(chunk_number);
  BufferLog::Reader reader(log);
  for (bool done = false; !done; store_->commit()) {
    Transaction transaction;
    size_t count = 0;
    for (; count < chunk.pieces.size() && transaction.bytes() < kMostBytesCutAgain; ++count) {
      Arena arena;
      const BufferLog::Reader::Contents found = reader.read(chunk.pieces[count], arena);
      if (found.intact > 0) add_again(found.bytes, transaction);
      report_damage(log, found.damage, chunk.pieces[count].records - found.intact);
    }
    done = count == chunk.pieces.size();
    const std::lock_guard lock(mutex_);
    remove_first_pieces(log, index, chunk, count, std::move(transaction));
  }
  in_memory_ = in_memory;
}

/// Takes pieces out of a chunk on disk without counting them, and the chunk too if it has no others.
void Buffer::remove_first_pieces(BufferLog& log, ChunkIndex& index, IndexedChunk& chunk, size_t count,
                                 Transaction transaction) {
  if (count < chunk.pieces.size()) {
    log.release(std::span(chunk.pieces).first(count), transaction);
    index.remove_first_pieces(chunk, count);
    log.save(index, transaction);
  } else {
    log.save(index, transaction);
    log.forget(chunk, transaction);
    index.remove(chunk);
  }
  store_->submit(std::move(transaction));
}

}  // namespace lagline
