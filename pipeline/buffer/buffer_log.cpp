#include "pipeline/buffer/buffer_log.h"

#include <array>

#include "formats/text.h"
#include "pipeline/context/state_claim.h"
#include "pipeline/storage/parts.h"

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
  std::string note;

  // What the log turns out to hold of it.
  FragmentHeader first;
  std::vector<ChunkFragment> fragments;

  static SavedChunk decode(std::string_view bytes) {
    ByteReader in(bytes);
    return {in.fixed<uint64_t>(),     in.varint(),           in.varint(), in.varint(),
            in.fixed<uint8_t>() != 0, std::string(in.rest())};
  }

  static std::string encode(const IndexedChunk& chunk) {
    ByteWriter out;
    out.fixed(checksum(chunk.key));
    out.varint(chunk.fragments.front().offset);
    out.varint(chunk.fragments.back().offset + chunk.fragments.back().frame_size);
    out.varint(chunk.records);
    out.fixed(static_cast<uint8_t>(chunk.state == IndexedChunk::State::Staged));
    out.raw(chunk.note);
    return out.str();
  }
};

/// Nothing if it is damaged, or larger than usual.
std::optional<FragmentHeader> read_head_alone(File& file, uint64_t offset, PayloadLayout layout) {
  std::array<char, 512> buffer;
  const std::string_view bytes(buffer.data(), file.read(offset, buffer));
  return size_of_intact_part(bytes) > 0 ? std::optional(FragmentHeader::read(bytes, layout)) : std::nullopt;
}

}  // namespace

std::string BufferLog::folder_name(std::string_view state_name) {
  constexpr size_t kLongest = 80;
  std::string name(state_name.substr(0, kLongest));
  const auto is_unfit = [](char c) { return !is_word_char(c) && c != '-'; };
  std::ranges::replace_if(name, is_unfit, '_');
  return name == state_name && !name.empty() ? name : fmt::format("{}-{:08x}", name, checksum(state_name) >> 32);
}

Entries BufferLog::cursor_of(const Store& store, const std::string& name) {
  const std::string key = std::string(kKeyPrefix) + name;
  Entries cursor = store.get_all(key + "/");
  cursor[""] = store.get(key).value_or("");
  return cursor;
}

std::map<std::string, std::optional<uint64_t>> BufferLog::count_unopened(const Store& store) {
  std::map<std::string, std::optional<uint64_t>> counts;
  for (const auto& [name, end] : store.unopened_logs(kFolder)) {
    const std::string key = std::string(kKeyPrefix) + name;
    const std::optional<std::string> horizon = store.get(key);
    uint64_t records = end.position.index - (horizon ? decode_horizon(*horizon).index : 0);
    for (const auto& entry : store.get_all(key + "/")) records += SavedChunk::decode(entry.second).records;
    const bool has_files = !store.list(std::string(kFolder) + name).empty();
    counts[name] = !has_files ? 0 : end.is_in_doubt ? std::nullopt : std::optional(records);
  }
  return counts;
}

void BufferLog::remove(Store& store, const std::string& name) {
  remove(store, name, store.open_log(std::string(kFolder) + name, {}));
}

void BufferLog::remove(Store& store, const std::string& name, SegmentedLog& log) {
  const std::string key = std::string(kKeyPrefix) + name;
  Transaction changes;
  changes.erase(key);
  for (const auto& entry : store.get_all(key + "/")) changes.erase(key + "/" + entry.first);
  forget_owner(kStateSpace, name, changes);
  store.remove_log(log, std::move(changes));
}

BufferLog::BufferLog(Store& store, const std::string& name, ByteSize total_limit)
    : store_(store),
      name_(name),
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
  std::vector<std::pair<FragmentHeader, ChunkFragment>> past_horizon;
  uint64_t expected_records = 0;

  [[nodiscard]] std::vector<ChunkFragment> fragments() const {
    std::vector<ChunkFragment> all;
    for (const auto& [number, chunk] : chunks) all.insert(all.end(), chunk.fragments.begin(), chunk.fragments.end());
    for (const auto& [head, fragment] : past_horizon) all.push_back(fragment);
    return all;
  }
};

BufferLog::Waiting BufferLog::find_waiting(std::vector<Damage>& damage) const {
  Waiting waiting;
  LogPosition horizon;
  std::map<std::pair<uint64_t, uint64_t>, SavedChunk*> by_key_and_end;
  uint64_t from = 0;
  // A cursor that may lack entries would pass unsent frames off as sent, so then every frame counts as unsent.
  if (const std::optional<std::string> saved = store_.get(key_); saved && !log_->is_end_recovered()) {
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

  scan(from, damage, [&](FragmentHeader head, ChunkFragment fragment) {
    fragment.take_figures_of(head);
    if (fragment.offset >= horizon.offset)
      return waiting.past_horizon.push_back({std::move(head), std::move(fragment)});
    const uint64_t hash = checksum(head.key);
    const auto found = by_key_and_end.upper_bound({hash, fragment.offset});
    if (found == by_key_and_end.end() || found->first.first != hash || fragment.offset < found->second->start) return;
    if (found->second->fragments.empty()) found->second->first = std::move(head);
    found->second->fragments.push_back(std::move(fragment));
  });
  return waiting;
}

uint64_t BufferLog::load(ChunkIndex& index, Instant now, std::vector<Damage>& damage, Transaction& cursor) {
  Waiting waiting = find_waiting(damage);
  horizon_ = log_->end().position;
  for (const ChunkFragment& fragment : waiting.fragments()) hold(fragment.offset);
  for (auto& [number, chunk] : waiting.chunks) {
    if (chunk.fragments.empty()) continue;
    index.restore(number, chunk.first, std::move(chunk.fragments), chunk.staged, std::move(chunk.note));
  }
  for (auto& [head, fragment] : waiting.past_horizon) index.add(head, fragment);
  index.queue_entered_after(now);

  for (const auto& [number, bytes] : store_.get_all(key_ + "/")) cursor.erase(key_ + "/" + number);
  save(index, cursor);
  return waiting.expected_records - std::min(waiting.expected_records, index.records());
}

std::map<std::string, BufferLog::Inspection> BufferLog::inspect_all(Store& store) {
  std::map<std::string, Inspection> found;
  for (const auto& [name, end] : store.unopened_logs(kFolder)) found[name] = BufferLog(store, name, {}).inspect();
  return found;
}

BufferLog::Inspection BufferLog::inspect() const {
  Inspection inspection;
  const Waiting waiting = find_waiting(inspection.damage);
  Reader reader(*this);
  for (const ChunkFragment& fragment : waiting.fragments()) {
    Batch batch("");
    const Reader::Contents contents = reader.read(fragment, batch);
    inspection.intact += contents.intact();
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
      const PayloadLayout layout = frame->header.layout;
      uint64_t start = end - frame->size;
      const ChunkFragment fragment{segment.start + start - kPreambleSize, static_cast<uint32_t>(frame->size),
                                   frame->header.count};
      if (const std::optional<FragmentHeader> head = frame->payload.empty()
                                                         ? read_head_alone(*file, start + kFrameHeaderSize, layout)
                                                         : FragmentHeader::read(frame->payload, layout)) {
        visit(*head, fragment);
        continue;
      }
      Arena arena;
      std::vector<Damage> met;
      if (const std::optional<StoredFrame> whole = scanner.next(start, end, &arena, met)) {
        visit(FragmentHeader::read(whole->payload, layout), fragment);
      } else {
        damage.insert(damage.end(), met.begin(), met.end());
      }
    }
  }
}

void BufferLog::append(Frame fragment, Transaction& transaction) const {
  fragment.seal();
  transaction.append(*log_, std::move(fragment));
}

void BufferLog::place(ChunkFragment& fragment) {
  fragment.offset = horizon_.offset;
  fragment.frame_size = log_->take_frame_size();
  horizon_ = {horizon_.offset + fragment.frame_size, horizon_.index + fragment.records};
  hold(fragment.offset);
}

void BufferLog::hold(uint64_t offset) {
  const std::lock_guard lock(held_mutex_);
  held_.emplace_hint(held_.end(), offset, false);
}

void BufferLog::release(std::span<const ChunkFragment> fragments, Transaction& transaction) {
  transaction.after_commit([this, released = std::vector(fragments.begin(), fragments.end())] {
    const std::lock_guard lock(held_mutex_);
    for (const ChunkFragment& fragment : released) {
      held_.erase(fragment.offset);
      *reader_offset_ = held_.empty() ? fragment.offset : held_.begin()->first;
    }
  });
}

void BufferLog::note_sent(std::span<const ChunkFragment> fragments) {
  const std::lock_guard lock(held_mutex_);
  for (const ChunkFragment& fragment : fragments) held_[fragment.offset] = true;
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
  release(chunk.fragments, transaction);
}

void BufferLog::remove_first_fragments(ChunkIndex& index, IndexedChunk& chunk, size_t count, Transaction& transaction) {
  if (count < chunk.fragments.size()) {
    release(std::span(chunk.fragments).first(count), transaction);
    index.remove_first_fragments(chunk, count);
    save(index, transaction);
  } else {
    save(index, transaction);
    forget(chunk, transaction);
    index.remove(chunk);
  }
}

void BufferLog::report_damage(std::span<const Damage> damage, uint64_t lost, Reporter& output) const {
  output.count_event("damage", damage.size());
  for (const Damage& each : damage) output.log(LogLevel::Error, "{}", log_->set_aside(each));
  output.count_dropped("damaged", lost,
                       [&] { return fmt::format("{} buffered records are damaged or missing", lost); });
}

std::string BufferLog::key_of(uint64_t chunk_number) const { return fmt::format("{}/{}", key_, chunk_number); }

BufferLog::Reader::Contents BufferLog::Reader::read(const ChunkFragment& fragment, Batch& batch) {
  Contents contents;
  const auto unpack = [&](std::string_view payload, PayloadLayout layout) {
    contents.entered = FragmentHeader::read(payload, layout).entered;
    std::vector<RecordId> ids = unpack_fragment(payload, layout, fragment.offset, batch);
    if (ids.size() != fragment.records) ByteReader::malformed();
    contents.ids = std::move(ids);
  };
  if (fragment.records == 0) return contents;  // it was found damaged before
  if (fragment.in_memory) {
    unpack(fragment.in_memory->payload(), PayloadLayout::Block);
    return contents;
  }
  const std::optional<SegmentedLog::Segment> segment = log_.segment_from(fragment.offset);
  if (!segment || segment->start > fragment.offset) return contents;
  const uint64_t start = kPreambleSize + fragment.offset - segment->start;
  if (!scanner_ || segment_start_ != segment->start) {
    std::unique_ptr<File> file = log_.disk().open_to_read(segment->path);
    if (!file) return {.damage = {{segment->path, start, fragment.frame_size, "the file is missing"}}};
    scanner_.emplace(std::move(file), segment->path);
    segment_start_ = segment->start;
  }
  uint64_t offset = start;
  const auto frame = scanner_->next(offset, start + fragment.frame_size, &batch.arena(), contents.damage);
  try {
    if (frame) unpack(frame->payload, frame->header.layout);
  } catch (const Error&) {
    // No retry would decode it either, and it would hold up the whole buffer.
    batch.records.clear();
    contents.damage.push_back({segment->path, start, fragment.frame_size, "its records cannot be decoded"});
  }
  return contents;
}

}  // namespace lagline
