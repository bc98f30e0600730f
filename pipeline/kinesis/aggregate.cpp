#include "pipeline/kinesis/aggregate.h"

#include "formats/bytes.h"
#include "formats/digest.h"

namespace lagline::kinesis {
namespace {

constexpr std::string_view kAggregateMagic = "\xF3\x89\x9A\xC2";
// A tag is a field's number times 8, plus 2 if a length follows.
constexpr char kKeyTag = 0x0A;
constexpr char kRecordTag = 0x1A;
constexpr char kDataTag = 0x1A;
constexpr std::string_view kKeyIndexZero{"\x08\x00", 2};

void append_field(std::string& out, char tag, std::string_view content) {
  ByteWriter length;
  length.varint(content.size());
  out.append(1, tag).append(length.str()).append(content);
}

}  // namespace

Aggregate::Aggregate(std::string partition_key) : key_(std::move(partition_key)) {
  append_field(message_, kKeyTag, key_);
}

void Aggregate::add(std::string_view data) {
  std::string record(kKeyIndexZero);
  append_field(record, kDataTag, data);
  append_field(message_, kRecordTag, record);
  ++records_;
}

size_t Aggregate::size_with(std::string_view data) const {
  constexpr size_t kDigestSize = 16;
  constexpr size_t kMostAroundARecord = 12;
  return key_.size() + kAggregateMagic.size() + message_.size() + kMostAroundARecord + data.size() + kDigestSize;
}

std::string Aggregate::bytes() const { return std::string(kAggregateMagic).append(message_).append(md5_of(message_)); }

}  // namespace lagline::kinesis
