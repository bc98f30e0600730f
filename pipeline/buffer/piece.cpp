#include "pipeline/buffer/piece.h"

#include "formats/packed.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

constexpr uint64_t kLargestPiece = 1 << 20;

void write_head(ByteWriter& out, const PieceHead& head) {
  out.fixed(uint32_t{0});
  out.text(head.key);
  out.signed_varint(epoch_nanos(head.entered));
  out.varint(head.weight);
  const std::string_view written = out.view().substr(sizeof(uint32_t));
  out.overwrite(0, static_cast<uint32_t>(written.size()));
  out.fixed(checksum(written));
}

}  // namespace

size_t PieceHead::size_from(std::string_view start) {
  return sizeof(uint32_t) + ByteReader(start).fixed<uint32_t>() + sizeof(uint64_t);
}

std::optional<PieceHead> PieceHead::read(std::string_view piece) {
  if (piece.size() < sizeof(uint32_t) || piece.size() < size_from(piece)) return std::nullopt;
  ByteReader in(piece);
  ByteReader head(in.raw(in.fixed<uint32_t>()));
  if (in.fixed<uint64_t>() != checksum(head.rest())) return std::nullopt;
  return PieceHead{std::string(head.text()), instant_from_nanos(head.signed_varint()), head.varint()};
}

void unpack_piece(std::string_view piece, Batch& batch) {
  ByteReader in(piece.substr(PieceHead::size_from(piece)));
  batch.tag = in.text();
  while (!in.at_end()) {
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
  ByteWriter piece;
  Batch taken(tag);
  for (auto most = static_cast<size_t>(*options_.chunk_limit_records); !records.empty();) {
    body.clear();
    taken.records.clear();
    size_t size = 0;
    for (const Record& record : records.first(std::min(most, records.size()))) {
      body.fixed(epoch_nanos(record.time));
      pack(body, record.object());
      // A record that is too large for any chunk travels alone.
      if (body.size() > largest_piece_ && size > 0) break;
      size = body.size();
      taken.records.push_back(record);
    }
    const size_t count = taken.records.size();
    head.weight = scales_(taken).value_or(size);
    if (head.weight > options_.chunk_limit_size->bytes && count > 1) {
      most = std::clamp<size_t>(count * options_.chunk_limit_size->bytes / head.weight, 1, count - 1);
      continue;
    }
    piece.clear();
    write_head(piece, head);
    piece.text(tag);
    piece.raw(body.view().substr(0, size));
    take(head, static_cast<uint32_t>(count), piece.view());
    records = records.subspan(count);
  }
}

std::optional<ChunkKey> PieceCutter::decode(std::string_view key) const {
  ByteReader in(key);
  return in.fixed<uint64_t>() == settings_ ? std::optional(options_.keys.decode(in.rest())) : std::nullopt;
}

}  // namespace lagline
