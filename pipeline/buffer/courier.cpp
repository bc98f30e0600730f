#include "pipeline/buffer/courier.h"

#include "formats/json.h"
#include "formats/time/iso8601.h"

namespace lagline {
namespace {

void run_effects(Transaction& transaction) {
  for (const Transaction::Effect& effect : transaction.take_effects()) effect.run();
}

}  // namespace

class Courier::OpenChunk final : public Chunk {
 public:
  OpenChunk(IndexedChunk& chunk, const Route& route)
      : chunk_(chunk),
        route_(route),
        id_(fmt::format("{:016x}{:016x}", static_cast<uint64_t>(epoch_nanos(chunk.since)),
                        checksum(fmt::format("{} {} {} {} {}", route.reporter.id(), chunk.number,
                                             chunk.pieces.front().offset, chunk.records, chunk.key)))) {}

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const ChunkKey& key() const override { return *chunk_.values; }
  [[nodiscard]] uint64_t record_count() const override { return chunk_.records; }
  [[nodiscard]] uint64_t weight() const override { return chunk_.bytes; }

  void for_each_batch(const std::function<void(Batch&)>& take) override {
    BufferLog::Reader reader(route_.log);
    for (size_t i = 0; i < chunk_.pieces.size(); ++i) {
      Batch batch("");
      const Piece& piece = chunk_.pieces[i];
      const BufferLog::Reader::Contents found = reader.read(piece, batch.arena());
      if (found.intact < piece.records || (!found.damage.empty() && !piece.is_known_damaged)) {
        route_.on_damage(chunk_, i, found);
      }
      if (found.intact == 0) continue;
      batch.records.reserve(piece.records);
      unpack_piece(found.bytes, batch);
      take(batch);
      // At once, so that they do not pile up and so that a failure is the send's.
      run_effects(transaction);
    }
  }

  [[nodiscard]] bool is_cancelled() override { return route_.is_cancelled(); }

 private:
  IndexedChunk& chunk_;
  const Route& route_;
  std::string id_;
};

Courier::Outcome Courier::carry(IndexedChunk& chunk) const {
  try {
    if (!chunk.given_up.empty()) return divert(chunk);
    OpenChunk open(chunk, route_);
    try {
      route_.output.send(open);
    } catch (const Unrecoverable& error) {
      route_.reporter.count_event("chunk_refused", 1,
                                  [&] { return fmt::format("no retry can help: {}", error.what()); });
      chunk.given_up = "unrecoverable";
      return divert(chunk);
    }
    run_effects(open.transaction);
    return Delivered{std::move(open.transaction)};
  } catch (const std::exception& error) {
    if (chunk.records == 0) return Delivered{};
    return Failed{error.what()};
  }
}

Courier::Delivered Courier::divert(IndexedChunk& chunk) const {
  Reporter& reporter = route_.reporter;
  if (route_.secondary != nullptr) {
    try {
      OpenChunk open(chunk, route_);
      send_to_secondary(open);
      reporter.log(LogLevel::Warn, "a chunk of {} records went to <secondary>", chunk.records);
      return {std::move(open.transaction), "secondary"};
    } catch (const Error& error) {
      if (route_.is_stopping()) throw;
      reporter.log(LogLevel::Error, "<secondary> has failed too: {}", error.what());
    }
  }
  if (route_.backup_folder.empty()) {
    reporter.log(LogLevel::Error, "a chunk of {} records is dropped, as disable_chunk_backup asks", chunk.records);
  } else {
    OpenChunk open(chunk, route_);
    reporter.log(LogLevel::Error, "a chunk of {} records is set aside in {}", chunk.records, set_aside(open));
  }
  return {{}, chunk.given_up};
}

void Courier::send_to_secondary(Chunk& chunk) const {
  Reporter& reporter = route_.secondary->reporter();
  Output& output = route_.secondary->output();
  if (auto* buffered = dynamic_cast<BufferedOutput*>(&output)) {
    buffered->send(chunk);
  } else {
    chunk.for_each_batch([&](Batch& batch) { output.write(batch, chunk.transaction); });
  }
  run_effects(chunk.transaction);
  reporter.count_in(chunk.record_count());
  if (!output.counts_its_deliveries()) reporter.count_out(chunk.record_count());
}

std::string Courier::set_aside(Chunk& chunk) const {
  std::string path = fmt::format("{}/{}.jsonl", route_.backup_folder, chunk.id());
  route_.disk.create_folder(route_.backup_folder);
  const std::unique_ptr<File> file = route_.disk.open_to_write(path);
  file->truncate(0);
  uint64_t size = 0;
  std::string lines;
  chunk.for_each_batch([&](Batch& batch) {
    const std::string tag = to_json(Value::text(batch.tag));
    lines.clear();
    for (const Record& record : batch.records) {
      lines += R"({"time":")";
      append_iso8601(lines, Moment::of(record.time), TimeZone::utc(), 9);
      lines.append(R"(","tag":)").append(tag).append(R"(,"record":)");
      append_json(lines, record.object());
      lines += "}\n";
    }
    file->write(size, lines);
    size += lines.size();
  });
  file->sync();
  route_.disk.sync_folder(route_.backup_folder);
  return path;
}

}  // namespace lagline
