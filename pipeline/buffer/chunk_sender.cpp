#include "pipeline/buffer/chunk_sender.h"

#include "pipeline/buffer/set_aside_file.h"
#include "pipeline/flow/bounded_queue.h"

namespace lagline {
namespace {

void run_effects(Transaction& transaction) {
  for (const Transaction::Effect& effect : transaction.take_effects()) effect.run();
}

}  // namespace

/// The records of a chunk that one try is about.
class ChunkSender::OpenChunk final : public Chunk {
 public:
  using Result = SendProgress::Result;
  enum class Records { Unsettled, Undelivered };

  OpenChunk(IndexedChunk& chunk, Records wanted, const Route& route)
      : chunk_(chunk),
        route_(route),
        wanted_(wanted),
        id_(fmt::format("{:016x}{:016x}", static_cast<uint64_t>(epoch_nanos(chunk.since)),
                        checksum(fmt::format("{} {} {} {} {}", route.reporter.id(), chunk.number,
                                             chunk.fragments.front().offset, chunk.records, chunk.key)))) {
    if (!chunk.progress) return;
    for (const Result result : chunk.progress->results) {
      left_out_.push_back(result == Result::Delivered || (result == Result::Refused && wanted == Records::Unsettled));
    }
  }

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const ChunkKey& key() const override { return *chunk_.values; }
  [[nodiscard]] uint64_t record_count() const override { return chunk_.records - std::ranges::count(left_out_, true); }
  [[nodiscard]] bool is_complete() const override { return record_count() == chunk_.records; }
  [[nodiscard]] uint64_t weight() const override { return chunk_.bytes; }

  void for_each_batch(const std::function<void(Batch&)>& take) override {
    BufferLog::Reader reader(route_.log);
    sample = route_.deliveries.begin_sample();
    for (size_t i = 0, place = 0; i < chunk_.fragments.size(); ++i) {
      Batch batch("");
      const ChunkFragment& fragment = chunk_.fragments[i];
      BufferLog::Reader::Contents found = reader.read(fragment, batch);
      const bool has_shrunk = found.intact() < fragment.records;
      if (has_shrunk) route_.on_damage(chunk_, i, found);
      if (has_shrunk && !left_out_.empty()) forget_results();
      ids_ = std::move(found.ids);
      erase_left_out(ids_, place);
      place += erase_left_out(batch.records, place);
      sample.add(batch);
      if (!batch.records.empty()) take(batch);
      // At once, so that they do not pile up and so that a failure is the send's.
      run_effects(transaction);
    }
  }

  [[nodiscard]] std::span<const RecordId> record_ids() const override { return ids_; }

  void mark_delivered(uint64_t place) override { mark(place, Result::Delivered); }
  void mark_refused(uint64_t place, std::string_view why) override {
    mark(place, Result::Refused);
    refusal_ = why;
  }
  /// What goes to <secondary> counts as dropped already.
  void count_discarded(uint64_t records) override { chunk_.discarded += wanted_ == Records::Unsettled ? records : 0; }
  [[nodiscard]] bool were_others_accepted() const override {
    // Records that are refused for the second time need no more proof, and only go back to where they were.
    if (chunk_.origin == ChunkOrigin::SetAside) return true;
    return chunk_.follows_a_delivery || (chunk_.progress && chunk_.progress->others_were_accepted);
  }
  [[nodiscard]] std::string_view note() const override { return is_complete() ? chunk_.note : std::string_view(); }
  void save_note(std::string note) override {
    if (is_complete()) route_.save_note(chunk_, std::move(note));
  }
  [[nodiscard]] bool is_cancelled() override { return route_.is_cancelled(); }

  [[nodiscard]] const std::optional<std::string>& refusal() const { return refusal_; }

  /// Adds this try's marks to what is known of the chunk. A record without one gets `otherwise`.
  void keep_marks(Result otherwise) {
    if (!chunk_.progress && (otherwise == Result::Delivered ? !refusal_ : marks_.empty())) return;
    if (!chunk_.progress) chunk_.progress = std::make_unique<SendProgress>();
    SendProgress& progress = *chunk_.progress;
    progress.results.resize(chunk_.records);
    marks_.resize(record_count());
    for (size_t i = 0, place = 0; i < progress.results.size(); ++i) {
      if (is_left_out(i)) continue;
      const Result mark = marks_[place++];
      progress.results[i] = mark != Result::Unknown ? mark : otherwise;
      progress.others_were_accepted |= mark == Result::Delivered;
    }
    if (refusal_) progress.refusal = *refusal_;
  }

  /// What it has accepted so far no longer shows that it works.
  void doubt_destination() const {
    if (chunk_.progress) chunk_.progress->others_were_accepted = false;
  }

  DeliverySample sample;

 private:
  [[nodiscard]] bool is_left_out(size_t place) const { return place < left_out_.size() && left_out_[place]; }

  /// `items` stand for the records from `place` on. Returns how many there were.
  template <class Item>
  size_t erase_left_out(std::vector<Item>& items, size_t place) const {
    const size_t count = items.size();
    if (!left_out_.empty()) std::erase_if(items, [&](const Item&) { return is_left_out(place++); });
    return count;
  }

  void mark(uint64_t place, Result result) {
    if (place >= marks_.size()) marks_.resize(place + 1);
    if (marks_[place] != Result::Refused) marks_[place] = result;
  }

  /// The places of earlier tries mean nothing once records are missing, and a repeat is better than a loss.
  [[noreturn]] void forget_results() {
    chunk_.progress.reset();
    chunk_.discarded = 0;
    left_out_.clear();
    marks_.clear();
    fail("the chunk was damaged between two tries");
  }

  IndexedChunk& chunk_;
  const Route& route_;
  Records wanted_;
  std::string id_;
  std::vector<bool> left_out_;  // by place in the whole chunk
  std::vector<Result> marks_;
  std::vector<RecordId> ids_;
  std::optional<std::string> refusal_;
};

ChunkSender::Outcome ChunkSender::try_send(IndexedChunk& chunk) const {
  try {
    if (!chunk.given_up.empty()) return divert(chunk, chunk.given_up);
    OpenChunk open(chunk, OpenChunk::Records::Unsettled, route_);
    try {
      send(open);
    } catch (const Unrecoverable& error) {
      route_.reporter.count_event("chunk_refused", 1,
                                  [&] { return fmt::format("no retry can help: {}", error.what()); });
      chunk.given_up = "unrecoverable";
      return divert(chunk, chunk.given_up);
    }
    const auto refused = chunk.progress ? std::ranges::count(chunk.progress->results, OpenChunk::Result::Refused) : 0;
    if (refused == 0) return Delivered{.transaction = std::move(open.transaction), .sample = std::move(open.sample)};
    route_.reporter.count_event("records_refused", refused, [&] {
      return fmt::format("{} of a chunk's {} records are refused: {}", refused, chunk.records, chunk.progress->refusal);
    });
    Delivered rest = divert(chunk, "unrecoverable");
    rest.sample = std::move(open.sample);
    return rest;
  } catch (const std::exception& error) {
    if (chunk.records == 0) return Delivered{};
    const auto* throttled = dynamic_cast<const Throttled*>(&error);
    return Failed{error.what(), dynamic_cast<const Postponed*>(&error) != nullptr,
                  dynamic_cast<const Refused*>(&error) != nullptr, throttled != nullptr ? throttled->wait : Duration()};
  }
}

void ChunkSender::send(OpenChunk& chunk) const {
  try {
    if (chunk.record_count() > 0) route_.output.send(chunk);
    finish(chunk.transaction);
  } catch (const Postponed&) {
    chunk.keep_marks(OpenChunk::Result::Unknown);
    chunk.doubt_destination();
    throw;
  } catch (...) {
    chunk.keep_marks(OpenChunk::Result::Unknown);
    throw;
  }
  chunk.keep_marks(OpenChunk::Result::Delivered);
}

/// Does for a send's transaction what a SourceRunner does for a source's.
void ChunkSender::finish(Transaction& transaction) const {
  for (const auto& [queue, bytes] : transaction.space_requests()) {
    while (!queue->takes(bytes) && !route_.is_stopping()) {
      queue->make_room(bytes);
      if (!queue->takes(bytes)) queue->wait_for_room();
    }
  }
  run_effects(transaction);
}

/// Takes the records that were not delivered elsewhere.
ChunkSender::Delivered ChunkSender::divert(IndexedChunk& chunk, std::string_view reason) const {
  Reporter& reporter = route_.reporter;
  if (route_.secondary != nullptr) {
    try {
      OpenChunk open(chunk, OpenChunk::Records::Undelivered, route_);
      send_to_secondary(open);
      reporter.log(LogLevel::Warn, "a chunk of {} records went to <secondary>", open.record_count());
      return {std::move(open.transaction), open.record_count(), "secondary"};
    } catch (const Error& error) {
      if (route_.is_stopping()) throw;
      reporter.log(LogLevel::Error, "<secondary> has failed too: {}", error.what());
    }
  }
  OpenChunk open(chunk, OpenChunk::Records::Undelivered, route_);
  if (route_.backup_folder.empty()) {
    reporter.log(LogLevel::Error, "a chunk of {} records is dropped, as disable_chunk_backup asks",
                 open.record_count());
  } else {
    const std::string path = write_set_aside_file(open, route_.backup_folder, route_.disk, route_.budget);
    reporter.log(LogLevel::Error, "a chunk of {} records is set aside in {}; lagline replay {} sends it again",
                 open.record_count(), path, reporter.id());
  }
  return {{}, open.record_count(), reason};
}

void ChunkSender::send_to_secondary(OpenChunk& chunk) const {
  Reporter& reporter = route_.secondary->reporter();
  Output& output = route_.secondary->output();
  if (reporter.tap_point().is_tapped()) chunk.for_each_batch([&](Batch& batch) { reporter.tap_point().show(batch); });
  if (BufferedOutput* buffered = output.as_buffered()) {
    buffered->send(chunk);
    if (chunk.refusal()) throw Error(*chunk.refusal());
  } else {
    chunk.for_each_batch([&](Batch& batch) { output.write(batch, chunk.transaction); });
  }
  finish(chunk.transaction);
  reporter.count_in(chunk.record_count());
  if (!output.counts_its_deliveries()) reporter.count_out(chunk.record_count());
}

}  // namespace lagline
