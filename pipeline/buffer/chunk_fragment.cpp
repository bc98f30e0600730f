#include "pipeline/buffer/chunk_fragment.h"

#include "formats/block_reader.h"
#include "formats/block_writer.h"
#include "pipeline/storage/frame_run.h"
#include "pipeline/storage/parts.h"
#include "pipeline/storage/version_1.h"

namespace lagline {
namespace {

constexpr uint64_t kLargestFragment = 1 << 20;

struct StoredHead {
  uint64_t origin;
  std::string_view key;
  std::string_view tag;
  Instant entered;
  Instant earliest_waiting;
  uint64_t weight;

  static StoredHead read(ByteReader& payload) {
    constexpr int64_t kLargestWeight = int64_t{1} << 56;
    ByteReader in = read_part(payload);
    StoredHead head{in.fixed<uint64_t>(), in.text(), in.text(), in.clock_reading()};
    head.earliest_waiting = head.entered - Duration(in.signed_within(0, epoch_nanos(head.entered)));
    head.weight = in.signed_within(0, kLargestWeight);
    return head;
  }

  void write(ByteWriter& payload) const {
    ByteWriter out;
    out.fixed(origin);
    out.text(key);
    out.text(tag);
    out.signed_varint(epoch_nanos(entered));
    out.signed_varint((entered - earliest_waiting).count());
    out.signed_varint(static_cast<int64_t>(weight));
    write_part(payload, out.view());
  }
};

/// These records have no ids, and get ones that depend only on their fragment and its place in the log.
std::vector<RecordId> unpack_version_1(std::string_view payload, uint64_t offset, Batch& batch) {
  const version_1::FragmentHead head = version_1::read_fragment_head(payload);
  batch.tag = head.tag;
  std::vector<RecordId> ids;
  for (const version_1::StoredRecord& record : version_1::read_fragment_records(payload, batch.arena())) {
    ids.push_back({head.checksum + offset, ids.size()});
    batch.add(record.time, record.data);
  }
  return ids;
}

}  // namespace

FragmentHeader FragmentHeader::read(std::string_view payload, PayloadLayout layout) {
  if (layout != PayloadLayout::Block) {
    const version_1::FragmentHead head = version_1::read_fragment_head(payload);
    return {std::string(head.key), head.entered, head.weight, head.entered};
  }
  ByteReader in(payload);
  const StoredHead head = StoredHead::read(in);
  return {std::string(head.key), head.entered, head.weight, head.earliest_waiting};
}

std::vector<RecordId> unpack_fragment(std::string_view payload, PayloadLayout layout, uint64_t offset, Batch& batch) {
  if (layout != PayloadLayout::Block) return unpack_version_1(payload, offset, batch);
  ByteReader in(payload);
  const StoredHead head = StoredHead::read(in);
  batch.tag = head.tag;
  static const FieldSelection kAllFields = FieldSelection::all();
  BlockReader block(in.rest(), kAllFields, batch.arena());
  std::vector<RecordId> ids(block.count());
  batch.records.reserve(block.count());
  uint64_t serial = 0;
  for (RecordId& id : ids) {
    serial += block.next_context(batch.records.emplace_back(block.next_record())).signed_varint();
    id = {head.origin, serial};
  }
  return ids;
}

FragmentBuilder::FragmentBuilder(const BufferOptions& options)
    : options_(options),
      largest_fragment_(std::min(options.chunk_limit_size->bytes, kLargestFragment)),
      settings_(checksum(
          fmt::format("{} {} {}", largest_fragment_, *options.chunk_limit_records, options.keys.fingerprint()))) {}

void FragmentBuilder::cut(const Batch& batch, std::span<const RecordId> ids, Instant entered, bool in_memory,
                          ChunkOrigin origin, const Taker& take) const {
  if (batch.records.empty()) return;
  ByteWriter key;
  const auto key_of = [&](const Record& record) {
    key.clear();
    key.fixed(settings_ + static_cast<uint64_t>(origin));
    options_.keys.encode(key, batch.tag, record);
    return key.view();
  };
  if (!options_.keys.look_at_records()) {
    return cut_group(batch.tag, {batch.records, ids}, {std::string(key_of(batch.records.front())), entered}, in_memory,
                     take);
  }

  std::map<std::string, std::pair<std::vector<Record>, std::vector<RecordId>>, std::less<>> groups;
  std::vector<decltype(groups)::const_iterator> in_order;
  for (size_t i = 0; i < batch.records.size(); ++i) {
    auto group = groups.find(key_of(batch.records[i]));
    if (group == groups.end()) in_order.emplace_back(group = groups.try_emplace(key.str()).first);
    group->second.first.push_back(batch.records[i]);
    group->second.second.push_back(ids[i]);
  }
  for (const auto& group : in_order) {
    cut_group(batch.tag, {group->second.first, group->second.second}, {group->first, entered}, in_memory, take);
  }
}

void FragmentBuilder::cut_group(const std::string& tag, Group group, FragmentHeader head, bool in_memory,
                                const Taker& take) const {
  while (!group.records.empty()) {
    const size_t offered = std::min<size_t>(*options_.chunk_limit_records, group.records.size());
    Group part{group.records.first(offered), group.ids};
    std::optional<Frame> frame;
    while (!frame) frame = encode(tag, part, head, in_memory);
    group = {group.records.subspan(frame->count()), group.ids.subspan(frame->count())};
    take(head, std::move(*frame));
  }
}

/// Sets the figures in `head`. If not all the records fit, it returns nothing, and leaves in `group` those that do.
std::optional<Frame> FragmentBuilder::encode(const std::string& tag, Group& group, FragmentHeader& head,
                                             bool in_memory) const {
  BlockWriter block(group.records);
  uint64_t serial = 0;
  for (size_t i = 0; i < group.records.size(); ++i) {
    const uint64_t step = group.ids[i].serial - std::exchange(serial, group.ids[i].serial);
    block.add(group.records[i].object(), group.records[i]).signed_varint(static_cast<int64_t>(step));
    head.weight = block.count() * sizeof(Instant) + block.packed_size();
    // A record that is too large for any chunk travels alone.
    if (head.weight > largest_fragment_ && i > 0) {
      group.records = group.records.first(i);
      return std::nullopt;
    }
  }
  head.earliest_waiting = block.trails().earliest_waiting(head.entered);
  Frame frame(block.count());
  StoredHead{group.ids.front().origin, head.key, tag, head.entered, head.earliest_waiting, head.weight}.write(
      frame.out());
  block.finish(frame.out(), in_memory ? SIZE_MAX : kLargestPlainBlock);
  return frame;
}

std::optional<ChunkKey> FragmentBuilder::decode(std::string_view key) const {
  return origin_of(key) ? std::optional(options_.keys.decode(key.substr(sizeof settings_))) : std::nullopt;
}

std::optional<ChunkOrigin> FragmentBuilder::origin_of(std::string_view key) const {
  const uint64_t origin = ByteReader(key).fixed<uint64_t>() - settings_;
  if (origin > static_cast<uint64_t>(ChunkOrigin::OtherBuffer)) return std::nullopt;
  return static_cast<ChunkOrigin>(origin);
}

}  // namespace lagline
