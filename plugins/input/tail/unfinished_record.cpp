#include "plugins/input/tail/unfinished_record.h"

#include "formats/json.h"
#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr uint64_t kMaxKept = 256 * 1024;
/// Only this much of a line is checked first, because it may be long and is checked each time it grows.
constexpr uint64_t kFirstCheckSize = 256;

std::string bytes_between(const OpenFile& file, uint64_t from, uint64_t to) {
  std::string bytes(to - from, '\0');
  bytes.resize(file.read(from, bytes).size());
  return bytes;
}

std::string text_between(const OpenFile& file, uint64_t from, uint64_t to, const Charset& charset) {
  std::string buffer;
  size_t replaced = 0;
  return std::string(charset.text_of(bytes_between(file, from, to), buffer, replaced));
}

bool is_json_object(const OpenFile& file, uint64_t from, uint64_t to, const Charset& charset) {
  if (!trim(text_between(file, to - std::min(to - from, kFirstCheckSize), to, charset)).ends_with('}')) return false;
  Arena arena;
  return static_cast<bool>(JsonReader().read(without_bom(text_between(file, from, to, charset)), arena));
}

}  // namespace

UnfinishedRecord UnfinishedRecord::examine(const RecordReader& reader, const Position& from, uint64_t end,
                                           const Charset& charset, const LineLimits& limits) {
  const OpenFile& file = *reader.file();
  UnfinishedRecord unfinished{.end = end, .charset = &charset};
  end = charset.in_whole_units(end);
  const uint64_t last_line = std::max(from.offset(), reader.held_until().offset());
  if (last_line < end) {
    unfinished.is_whole_json =
        end - last_line <= limits.bytes_per_line && is_json_object(file, last_line, end, charset);
    unfinished.stops_mid_record =
        reader.holds_record_back() && !unfinished.is_whole_json &&
        !reader.is_first_line(bytes_between(file, last_line, std::min(end, last_line + kFirstCheckSize)), charset);
  }
  const uint64_t deliverable = unfinished.is_whole_json && !reader.holds_record_back() ? end : last_line;
  if (deliverable == from.offset() || deliverable - from.offset() > kMaxKept || file.is_compressed()) return unfinished;
  std::string text = bytes_between(file, from.offset(), deliverable);
  // Keep nothing if the file was just truncated.
  const Position checked = reader.holds_record_back() ? reader.held_until() : from;
  if (text.size() == deliverable - from.offset() && checked.fits(file)) unfinished.text = std::move(text);
  return unfinished;
}

}  // namespace lagline::tail
