#include "pipeline/buffer/piece.h"

#include "formats/packed.h"

namespace lagline {
namespace {

constexpr uint64_t kLargestPiece = 1 << 20;

/// `ends` says where in `records` each one ends.
Frame frame_of(const PieceHead& head, std::string_view tag, std::string_view records, std::span<const size_t> ends) {
  constexpr size_t kRoomForNumbers = 32;
  Frame frame(kRoomForNumbers + head.key.size() + tag.size() + ends.back() + ends.size() * kPartHeaderSize);
  frame.head().text(head.key);
  frame.head().signed_varint(epoch_nanos(head.entered));
  frame.head().varint(head.weight);
  frame.head().raw(tag);
  size_t start = 0;
  for (const size_t end : ends) {
    frame.add_record().raw(records.substr(start, end - start));
    start = end;
  }
  return frame;
}

PieceHead read_up_to_tag(ByteReader& head) {
  return {std::string(head.text()), instant_from_nanos(head.signed_varint()), head.varint()};
}

}  // namespace

PieceHead PieceHead::read(std::string_view piece) {
  ByteReader head = Parts(piece).next();
  return read_up_to_tag(head);
}

void unpack_piece(std::string_view piece, Batch& batch) {
  Parts parts(piece);
  ByteReader head = parts.next();
  read_up_to_tag(head);
  batch.tag = head.rest();
  while (!parts.at_end()) {
    ByteReader in = parts.next();
    const Instant time = instant_from_nanos(in.fixed<int64_t>());
    batch.add(time, unpack(in, batch.arena()));
  }
}

PieceCutter::PieceCutter(const BufferOptions& options, Scales scales)
    : options_(options),
      scales_(std::move(scales)),
      largest_piece_(std::min(options.chunk_limit_size->bytes, kLargestPiece)),
      settings_(
          checksum(fmt::format("{} {} {}", largest_piece_, *options.chunk_limit_records, options.keys.fingerprint()))) {
}

void PieceCutter::cut(const Batch& batch, Instant entered, const Taker& take) const {
  if (batch.records.empty()) return;
  ByteWriter key;
  const auto key_of = [&](const Record& record) {
    key.clear();
    key.fixed(settings_);
    options_.keys.encode(key, batch.tag, record);
    return key.view();
  };
  if (!options_.keys.look_at_records()) {
    return cut_group(batch.tag, batch.records, {std::string(key_of(batch.records.front())), entered}, take);
  }

  std::map<std::string, std::vector<Record>, std::less<>> groups;
  std::vector<decltype(groups)::const_iterator> in_order;
  for (const Record& record : batch.records) {
    auto group = groups.find(key_of(record));
    if (group == groups.end()) in_order.emplace_back(group = groups.try_emplace(key.str()).first);
    group->second.push_back(record);
  }
  for (const auto& group : in_order) cut_group(batch.tag, group->second, {group->first, entered}, take);
}

void PieceCutter::cut_group(const std::string& tag, std::span<const Record> records, PieceHead head,
                            const Taker& take) const {
  ByteWriter body;
  std::vector<size_t> ends;
  Batch taken(tag);
  for (auto most = static_cast<size_t>(*options_.chunk_limit_records); !records.empty();) {
    body.clear();
    taken.records.clear();
    ends.clear();
    for (const Record& record : records.first(std::min(most, records.size()))) {
      body.fixed(epoch_nanos(record.time));
      pack(body, record.object());
      // A record that is too large for any chunk travels alone.
      if (body.size() > largest_piece_ && !ends.empty()) break;
      ends.push_back(body.size());
      taken.records.push_back(record);
    }
    const size_t count = taken.records.size();
    head.weight = scales_(taken).value_or(ends.back());
    if (head.weight > options_.chunk_limit_size->bytes && count > 1) {
      most = std::clamp<size_t>(count * options_.chunk_limit_size->bytes / head.weight, 1, count - 1);
      continue;
    }
    take(head, frame_of(head, tag, body.view(), ends));
    records = records.subspan(count);
  }
}

std::optional<ChunkKey> PieceCutter::decode(std::string_view key) const {
  ByteReader in(key);
  return in.fixed<uint64_t>() == settings_ ? std::optional(options_.keys.decode(in.rest())) : std::nullopt;
}

}  // namespace lagline
