#include "pipeline/buffer/piece.h"

#include "formats/packed.h"

namespace lagline {
namespace {

constexpr uint64_t kLargestPiece = 1 << 20;

PieceHead read_up_to_tag(ByteReader& head) {
  return {std::string(head.text()), instant_from_nanos(head.signed_varint()), head.fixed<uint64_t>()};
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
    const Value record = unpack(in, batch.arena());
    if (!record.is_object()) ByteReader::malformed();
    batch.add(time, record);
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
  constexpr size_t kUsualRecordSize = 384;
  Batch taken(tag);
  for (auto most = static_cast<size_t>(*options_.chunk_limit_records); !records.empty();) {
    const std::span<const Record> offered = records.first(std::min(most, records.size()));
    Frame frame(std::min<size_t>(offered.size() * kUsualRecordSize, largest_piece_));
    frame.head().text(head.key);
    frame.head().signed_varint(epoch_nanos(head.entered));
    const size_t weight_at = frame.size();
    frame.head().fixed(uint64_t{0});
    frame.head().raw(tag);
    const auto stored_size = [&, start = frame.size()] {
      return frame.size() - start - frame.count() * kPartHeaderSize;
    };
    for (const Record& record : offered) {
      ByteWriter& out = frame.add_record();
      out.fixed(epoch_nanos(record.time));
      pack(out, record.object());
      // A record that is too large for any chunk travels alone.
      if (stored_size() <= largest_piece_ || frame.count() == 1) continue;
      frame.remove_last_record();
      break;
    }
    const size_t count = frame.count();
    taken.records.assign(records.begin(), records.begin() + static_cast<ptrdiff_t>(count));
    head.weight = scales_(taken).value_or(stored_size());
    if (head.weight > options_.chunk_limit_size->bytes && count > 1) {
      most = std::clamp<size_t>(count * options_.chunk_limit_size->bytes / head.weight, 1, count - 1);
      continue;
    }
    frame.head().overwrite(weight_at, head.weight);
    take(head, std::move(frame));
    records = records.subspan(count);
  }
}

std::optional<ChunkKey> PieceCutter::decode(std::string_view key) const {
  ByteReader in(key);
  return in.fixed<uint64_t>() == settings_ ? std::optional(options_.keys.decode(in.rest())) : std::nullopt;
}

}  // namespace lagline
