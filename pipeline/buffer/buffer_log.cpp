#include "pipeline/buffer/buffer_log.h"

#include <array>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr std::string_view kFolder = "buffers/";
constexpr std::string_view kKeyPrefix = "buffer/";

LogPosition decode_horizon(std::string_view bytes) {
  ByteReader in(bytes);
  return {in.varint(), in.varint()};
}

struct SavedChunk {
  uint64_t key_hash = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t records = 0;
  bool staged = false;

  // What the log turns out to hold of it.
  PieceHead first;
  std::vector<Piece> pieces;

  static SavedChunk decode(std::string_view bytes) {
    ByteReader in(bytes);
    return {in.fixed<uint64_t>(), in.varint(), in.varint(), in.varint(), in.fixed<uint8_t>() != 0};
  }

  static std::string encode(const IndexedChunk& chunk) {
    ByteWriter out;
    out.fixed(checksum(chunk.key));
    out.varint(chunk.pieces.front().offset);
    out.varint(chunk.pieces.back().offset + chunk.pieces.back().frame_size);
    out.varint(chunk.records);
    out.fixed(static_cast<uint8_t>(chunk.state == IndexedChunk::State::Staged));
    return out.str();
  }
};

/// Nothing if it is damaged, or larger than usual.
std::optional<PieceHead> read_head_alone(File& file, uint64_t offset) {
  std::array<char, 512> buffer;
  const std::string_view bytes(buffer.data(), file.read(offset, buffer));
  return size_of_intact_part(bytes) > 0 ? std::optional(PieceHead::read(bytes)) : std::nullopt;
}

}  // namespace

std::string BufferLog::folder_name(std::string_view state_name) {
  constexpr size_t kLongest = 80;
  std::string name(state_name.substr(0, kLongest));
  const auto is_unfit = [](char c) { return !is_word_char(c) && c != '-'; };
  std::ranges::replace_if(name, is_unfit, '_');
  return name == state_name && !name.empty() ? name : fmt::format("{}-{:08x}", name, checksum(state_name) >> 32);
}

bool BufferLog::is_unowned(const Store& store, const std::string& name) {
  return store.unopened_logs(kFolder).contains(name);
}

Entries BufferLog::cursor_of(const Store& store, const std::string& name) {
  const std::string key = std::string(kKeyPrefix) + name;
  Entries cursor = store.get_all(key + "/");
  cursor[""] = store.get(key).value_or("");
  return cursor;
}

void BufferLog::report_unowned(const Store& store) {
  for (const auto& [name, end] : store.unopened_logs(kFolder)) {
    const std::string key = std::string(kKeyPrefix) + name;
    const std::optional<std::string> horizon = store.get(key);
    uint64_t records = end.position.index - (horizon ? decode_horizon(*horizon).index : 0);
    for (const auto& entry : store.get_all(key + "/")) records += SavedChunk::decode(entry.second).records;
    if (records == 0) continue;
    log(LogLevel::Warn,
        "{0}/{1}{2} holds {3} unsent {4}, and no output owns it; an output with @id {2} would send them", store.root(),
        kFolder, name, records, records == 1 ? "record" : "records");
  }
}

BufferLog::BufferLog(Store& store, const std::string& name, ByteSize total_limit)
    : store_(store),
      key_(std::string(kKeyPrefix) + name),
      log_(&store.open_log(std::string(kFolder) + name, {.bytes = total_limit.bytes})) {
  log_->retain_by([this](uint64_t start, uint64_t end) {
    const std::lock_guard lock(held_mutex_);
    return std::any_of(held_.lower_bound(start), held_.lower_bound(end),
                       [&](const auto& frame) { return !frame.second || !store_.is_failing(); });
  });
}

struct BufferLog::Waiting {
  std::map<uint64_t, SavedChunk> chunks;
  std::vector<std::pair<PieceHead, Piece>> past_horizon;
  uint64_t expected_records = 0;

  [[nodiscard]] std::vector<Piece> pieces() const {
    std::vector<Piece> all;
    for (const auto& [number, chunk] : chunks) all.insert(all.end(), chunk.pieces.begin(), chunk.pieces.end());
    for (const auto& [head, piece] : past_horizon) all.push_back(piece);
    return all;
  }
};

BufferLog::Waiting BufferLog::find_waiting(std::vector<Damage>& damage) const {
  Waiting waiting;
  LogPosition horizon;
  std::map<std::pair<uint64_t, uint64_t>, SavedChunk*> by_key_and_end;
  uint64_t from = 0;
  // A cursor that may lack entries would pass unsent frames off as sent, so then every frame counts as unsent.
  if (const std::optional<std::string> saved = store_.get(key_); saved && !log_->is_adopted()) {
    horizon = decode_horizon(*saved);
    from = horizon.offset;
    waiting.expected_records = std::max(log_->end().position.index, horizon.index) - horizon.index;
    for (const auto& [number, bytes] : store_.get_all(key_ + "/")) {
      SavedChunk& chunk = waiting.chunks[parse_integer(number).value_or(0)] = SavedChunk::decode(bytes);
      by_key_and_end[{chunk.key_hash, chunk.end}] = &chunk;
      from = std::min(from, chunk.start);
      waiting.expected_records += chunk.records;
    }
  }

  scan(from, damage, [&](PieceHead head, Piece piece) {
    piece.weight = head.weight;
    if (piece.offset >= horizon.offset) return waiting.past_horizon.push_back({std::move(head), std::move(piece)});
    const uint64_t hash = checksum(head.key);
    const auto found = by_key_and_end.upper_bound({hash, piece.offset});
    if (found == by_key_and_end.end() || found->first.first != hash || piece.offset < found->second->start) return;
    if (found->second->pieces.empty()) found->second->first = std::move(head);
    found->second->pieces.push_back(std::move(piece));
  });
  return waiting;
}

uint64_t BufferLog::load(ChunkIndex& index, Instant now, std::vector<Damage>& damage) {
  Waiting waiting = find_waiting(damage);
  horizon_ = log_->end().position;
  for (const Piece& piece : waiting.pieces()) hold(piece.offset);
  for (auto& [number, chunk] : waiting.chunks) {
    chunk.first.entered = std::min(chunk.first.entered, now);
    if (!chunk.pieces.empty()) index.restore(number, chunk.first, std::move(chunk.pieces), chunk.staged);
  }
  for (auto& [head, piece] : waiting.past_horizon) {
    head.entered = std::min(head.entered, now);
    index.add(head, piece);
  }

  Transaction rewrite;
  for (const auto& [number, bytes] : store_.get_all(key_ + "/")) rewrite.erase(key_ + "/" + number);
  save(index, rewrite);
  store_.submit(std::move(rewrite));
  return waiting.expected_records - std::min(waiting.expected_records, index.records());
}

std::map<std::string, BufferLog::Inspection> BufferLog::inspect_all(Store& store) {
  std::map<std::string, Inspection> found;
  // A journal that is damaged may not know them all, and one that is whole knows those whose folder is gone.
  for (const std::string& name : store.list(kFolder)) found[name];
  for (const auto& [name, end] : store.unopened_logs(kFolder)) found[name];
  for (auto& [name, inspection] : found) inspection = BufferLog(store, name, {}).inspect();
  return found;
}

BufferLog::Inspection BufferLog::inspect() const {
  Inspection inspection;
  const Waiting waiting = find_waiting(inspection.damage);
  Reader reader(*this);
  for (const Piece& piece : waiting.pieces()) {
    Arena arena;
    const Reader::Contents contents = reader.read(piece, arena);
    inspection.intact += contents.intact;
    inspection.damage.insert(inspection.damage.end(), contents.damage.begin(), contents.damage.end());
  }
  inspection.lost = waiting.expected_records - std::min(waiting.expected_records, inspection.intact);
  return inspection;
}

void BufferLog::scan(uint64_t from, std::vector<Damage>& damage, const Visitor& visit) const {
  for (const SegmentedLog::Segment& segment : log_->segments()) {
    const std::unique_ptr<File> file = segment.end > from ? log_->disk().open_to_read(segment.path) : nullptr;
    if (!file) continue;
    FrameScanner scanner(log_->disk().open_to_read(segment.path), segment.path);
    const uint64_t limit = kPreambleSize + segment.end - segment.start;
    // The segments after this one may be gone, and then it seems to reach further than its file.
    const uint64_t file_size = file->size();
    for (uint64_t end = kPreambleSize + std::max(from, segment.start) - segment.start; end < file_size;) {
      const std::optional<StoredFrame> frame = scanner.next(end, limit, nullptr, damage);
      if (!frame) break;
      const auto size = static_cast<uint32_t>(kFrameHeaderSize + frame->header.payload_size);
      uint64_t start = end - size;
      const Piece piece{segment.start + start - kPreambleSize, size, frame->header.count};
      if (const std::optional<PieceHead> head = read_head_alone(*file, start + kFrameHeaderSize)) {
        visit(*head, piece);
        continue;
      }
      Arena arena;
      std::vector<Damage> met;
      if (const std::optional<StoredFrame> whole = scanner.next(start, end, &arena, met)) {
        visit(PieceHead::read(whole->payload), piece);
      } else {
        damage.insert(damage.end(), met.begin(), met.end());
      }
    }
  }
}

void BufferLog::append(Frame piece, Transaction& transaction) const {
  piece.seal();
  transaction.append(*log_, std::move(piece));
}

void BufferLog::place(Piece& piece) {
  piece.offset = horizon_.offset;
  horizon_ = {horizon_.offset + piece.frame_size, horizon_.index + piece.records};
  hold(piece.offset);
}

void BufferLog::hold(uint64_t offset) {
  const std::lock_guard lock(held_mutex_);
  held_.emplace_hint(held_.end(), offset, false);
}

void BufferLog::release(std::span<const Piece> pieces, Transaction& transaction) {
  transaction.after_commit([this, released = std::vector(pieces.begin(), pieces.end())] {
    const std::lock_guard lock(held_mutex_);
    for (const Piece& piece : released) {
      held_.erase(piece.offset);
      *bookmark_ = held_.empty() ? piece.offset : held_.begin()->first;
    }
  });
}

void BufferLog::note_sent(std::span<const Piece> pieces) {
  const std::lock_guard lock(held_mutex_);
  for (const Piece& piece : pieces) held_[piece.offset] = true;
}

void BufferLog::save(ChunkIndex& index, Transaction& transaction) const {
  for (const IndexedChunk* chunk : index.take_changed()) {
    transaction.put(key_of(chunk->number), SavedChunk::encode(*chunk));
  }
  ByteWriter out;
  out.varint(horizon_.offset);
  out.varint(horizon_.index);
  transaction.put(key_, out.str());
}

void BufferLog::forget(const IndexedChunk& chunk, Transaction& transaction) {
  transaction.erase(key_of(chunk.number));
  release(chunk.pieces, transaction);
}

std::string BufferLog::key_of(uint64_t chunk_number) const { return fmt::format("{}/{}", key_, chunk_number); }

BufferLog::Reader::Contents BufferLog::Reader::read(const Piece& piece, Arena& arena) {
  if (piece.in_memory) return {piece.in_memory->payload(), piece.records};
  Contents contents;
  const std::optional<SegmentedLog::Segment> segment = log_.segment_from(piece.offset);
  if (!segment || segment->start > piece.offset) return contents;
  uint64_t offset = kPreambleSize + piece.offset - segment->start;
  if (!scanner_ || segment_start_ != segment->start) {
    std::unique_ptr<File> file = log_.disk().open_to_read(segment->path);
    if (!file) return {.damage = {{segment->path, offset, piece.frame_size, "the file is missing"}}};
    scanner_.emplace(std::move(file), segment->path);
    segment_start_ = segment->start;
  }
  if (const auto frame = scanner_->next(offset, offset + piece.frame_size, &arena, contents.damage)) {
    contents.bytes = frame->payload;
    contents.intact = frame->header.count - frame->lost;
  }
  return contents;
}

}  // namespace lagline
