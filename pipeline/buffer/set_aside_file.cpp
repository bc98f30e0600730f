#include "pipeline/buffer/set_aside_file.h"

#include "pipeline/buffer/exact_copy.h"
#include "pipeline/record_line.h"

namespace lagline {
namespace {

constexpr std::string_view kUnfinishedSuffix = ".unfinished";

}  // namespace

std::string write_set_aside_file(Chunk& chunk, const std::string& folder, Disk& disk, DiskBudget& budget) {
  const std::string unfinished = fmt::format("{}/.{}{}", folder, chunk.id(), kUnfinishedSuffix);
  std::string path = fmt::format("{}/{}{}", folder, chunk.id(), kSetAsideSuffix);
  disk.create_folder(folder);
  const std::unique_ptr<File> file = disk.open_to_write(unfinished);
  file->truncate(0);
  uint64_t size = 0;
  std::string lines;
  ExactCopy exact_copy;
  const auto write = [&](Batch& batch) {
    lines.clear();
    for (size_t i = 0; i < batch.records.size(); ++i) {
      const std::string id = chunk.record_ids()[i].to_string();
      const std::string exact = exact_copy.of(batch.tag, batch.records[i]);
      const std::array<Field, 2> more{{{"id", Value::text(id)}, {ExactCopy::kKey, Value::text(exact)}}};
      append_record_line(lines, batch.tag, batch.records[i], std::span(more).first(exact.empty() ? 1 : 2));
    }
    budget.take(lines.size());
    file->write(size, lines);
    size += lines.size();
  };
  try {
    chunk.for_each_batch(write);
    sync_in_place(*file, unfinished);
    disk.rename(unfinished, path);
  } catch (const Error& error) {
    attempt([&] { disk.remove(unfinished); });
    fail("cannot set {} records aside: {}", chunk.record_count(), error.what());
  }
  disk.sync_folder(folder);
  return path;
}

void remove_unfinished_set_aside_files(const std::string& folder, Disk& disk) {
  for (const std::string& name : disk.list(folder)) {
    if (name.ends_with(kUnfinishedSuffix)) disk.remove(fmt::format("{}/{}", folder, name));
  }
}

}  // namespace lagline
