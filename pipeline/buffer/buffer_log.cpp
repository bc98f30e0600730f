#include "pipeline/buffer/buffer_log.h"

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

std::optional<PieceHead> read_head(File& file, uint64_t offset, size_t piece_size) {
  constexpr size_t kUsualSize = 256;
  std::string bytes(kUsualSize, '\0');
  file.read(offset, bytes);
  if (const size_t size = PieceHead::size_from(bytes); size > kUsualSize && size <= piece_size) {
    bytes.resize(size);
    file.read(offset, bytes);
  }
  return PieceHead::read(bytes);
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
    return held_.lower_bound(start) != held_.lower_bound(end);
  });
}

uint64_t BufferLog::load(ChunkIndex& index, Instant now, std::vector<Damage>& damage) {
  const std::optional<std::string> saved_horizon = store_.get(key_);
  const LogPosition horizon = saved_horizon ? decode_horizon(*saved_horizon) : LogPosition{};
  horizon_ = log_->end().position;
  uint64_t expected = saved_horizon ? horizon_.index - std::min(horizon.index, horizon_.index) : 0;

  Transaction rewrite;
  std::map<uint64_t, SavedChunk> chunks;
  std::map<std::pair<uint64_t, uint64_t>, SavedChunk*> by_key_and_end;
  uint64_t from = horizon.offset;
  for (const auto& [number, bytes] : store_.get_all(key_ + "/")) {
    SavedChunk& chunk = chunks[parse_integer(number).value_or(0)] = SavedChunk::decode(bytes);
    by_key_and_end[{chunk.key_hash, chunk.end}] = &chunk;
    from = std::min(from, chunk.start);
    expected += chunk.records;
    rewrite.erase(key_ + "/" + number);
  }

  std::vector<std::pair<PieceHead, Piece>> past_horizon;
  scan(from, damage, [&](PieceHead head, const Piece& piece) {
    head.entered = std::min(head.entered, now);
    if (piece.offset >= horizon.offset) {
      past_horizon.emplace_back(std::move(head), piece);
      return hold(piece.offset);
    }
    const uint64_t hash = checksum(head.key);
    const auto found = by_key_and_end.upper_bound({hash, piece.offset});
    if (found == by_key_and_end.end() || found->first.first != hash || piece.offset < found->second->start) return;
    if (found->second->pieces.empty()) found->second->first = std::move(head);
    found->second->pieces.push_back(piece);
    hold(piece.offset);
  });
  for (auto& [number, chunk] : chunks) {
    if (!chunk.pieces.empty()) index.restore(number, chunk.first, std::move(chunk.pieces), chunk.staged);
  }
  for (const auto& [head, piece] : past_horizon) index.add(head, piece);

  save(index, rewrite);
  store_.submit(std::move(rewrite));
  return expected - std::min(expected, index.records());
}

void BufferLog::scan(uint64_t from, std::vector<Damage>& damage, const Visitor& visit) const {
  for (const SegmentedLog::Segment& segment : log_->segments()) {
    const std::unique_ptr<File> file = segment.end > from ? log_->disk().open_to_read(segment.path) : nullptr;
    if (!file) continue;
    check_preamble(*file, segment.path);
    // The segments after this one may be gone, and then it seems to reach further than it does.
    const uint64_t limit = std::min(file->size(), kPreambleSize + segment.end - segment.start);
    FrameScanner scanner(log_->disk().open_to_read(segment.path), segment.path);
    for (uint64_t end = kPreambleSize + std::max(from, segment.start) - segment.start;
         const auto frame = scanner.next(end, limit, nullptr, damage);) {
      const uint32_t piece_size = frame->header.payload_size;
      const auto size = static_cast<uint32_t>(kFrameHeaderSize + piece_size);
      if (const std::optional<PieceHead> head = read_head(*file, end - piece_size, piece_size)) {
        visit(*head, {segment.start + end - size - kPreambleSize, size, frame->header.count, head->weight});
      } else {
        damage.push_back({segment.path, end - size, size, "the checksum does not match"});
      }
    }
  }
}

uint32_t BufferLog::append(std::string_view piece, uint32_t records, Transaction& transaction) const {
  Frame frame(piece.size());
  frame.payload().raw(piece);
  frame.seal(records);
  const auto size = static_cast<uint32_t>(frame.size());
  transaction.append(*log_, std::move(frame));
  return size;
}

void BufferLog::place(Piece& piece) {
  piece.offset = horizon_.offset;
  horizon_ = {horizon_.offset + piece.frame_size, horizon_.index + piece.records};
  hold(piece.offset);
}

void BufferLog::hold(uint64_t offset) {
  const std::lock_guard lock(held_mutex_);
  held_.insert(held_.end(), offset);
}

void BufferLog::release(std::span<const Piece> pieces, Transaction& transaction) {
  transaction.after_commit([this, released = std::vector(pieces.begin(), pieces.end())] {
    const std::lock_guard lock(held_mutex_);
    for (const Piece& piece : released) held_.erase(piece.offset);
  });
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

std::optional<std::string_view> BufferLog::Reader::read(const Piece& piece, Arena& arena, std::vector<Damage>& damage) {
  if (piece.bytes) return *piece.bytes;
  const std::optional<SegmentedLog::Segment> segment = log_.segment_from(piece.offset);
  if (!segment || segment->start > piece.offset) return std::nullopt;
  uint64_t offset = kPreambleSize + piece.offset - segment->start;
  if (!scanner_ || segment_start_ != segment->start) {
    std::unique_ptr<File> file = log_.disk().open_to_read(segment->path);
    if (!file) {
      damage.push_back({segment->path, offset, piece.frame_size, "the file is gone"});
      return std::nullopt;
    }
    scanner_.emplace(std::move(file), segment->path);
    segment_start_ = segment->start;
  }
  const std::optional<StoredFrame> frame = scanner_->next(offset, offset + piece.frame_size, &arena, damage);
  return frame ? std::optional(frame->payload) : std::nullopt;
}

}  // namespace lagline
