#include "pipeline/storage/segment_index.h"

#include "formats/bytes.h"
#include "formats/error.h"

namespace lagline {
namespace {

constexpr uint64_t kBytesPerEntry = 1 << 20;
constexpr size_t kEntrySize = 3 * sizeof(uint64_t);
constexpr size_t kMaxEntries = 4096;

}  // namespace

std::string index_path_of(std::string_view segment_path) {
  return std::string(segment_path.substr(0, segment_path.rfind('.'))) + ".index";
}

void add_to_index(Disk& disk, std::string_view segment_path, const IndexEntry& frame, uint64_t frame_size) {
  const uint64_t place = frame.offset / kBytesPerEntry;
  if ((frame.offset + frame_size) / kBytesPerEntry == place) return;
  ByteWriter out;
  out.fixed(frame.offset);
  out.fixed(frame.first_index);
  out.fixed(epoch_nanos(frame.time));
  attempt([&] { disk.open_to_write(index_path_of(segment_path))->write(place * kEntrySize, out.view()); });
}

std::vector<IndexEntry> read_index(Disk& disk, std::string_view segment_path) {
  const std::unique_ptr<File> file = disk.open_to_read(index_path_of(segment_path));
  if (!file) return {};
  std::string bytes(std::min<uint64_t>(file->size(), kMaxEntries * kEntrySize), '\0');
  bytes.resize(file->read(0, bytes));
  std::vector<IndexEntry> entries;
  for (ByteReader in(bytes); in.rest().size() >= kEntrySize;) {
    const IndexEntry entry{in.fixed<uint64_t>(), in.fixed<uint64_t>(), instant_from_nanos(in.fixed<int64_t>())};
    // A frame that crosses several MiB leaves holes.
    if (entry.offset > 0) entries.push_back(entry);
  }
  return entries;
}

}  // namespace lagline
