#include "plugins/input/tail/sample_lines.h"

#include <sys/mman.h>

#include "plugins/input/tail/line_decoder.h"
#include "plugins/input/tail/record_reader.h"

namespace lagline::tail {
namespace {

std::shared_ptr<const OpenFile> file_in_memory(std::span<const std::string> lines) {
  Descriptor memory(::memfd_create("sample", MFD_CLOEXEC));
  if (!memory) fail_with_errno("hold", "the sample lines");
  for (const std::string& line : lines) write_all(memory.get(), line + '\n', "the sample lines");
  return std::make_shared<OpenFile>(std::move(memory));
}

}  // namespace

void read_sample_lines(const SampleReader::Sample& sample, const Options& options, Reporter& reporter,
                       const Clock& clock, Emitter& emitter) {
  const bool path_is_needed = options.tag.find('*') != std::string::npos || options.path_key;
  if (!sample.path && path_is_needed &&
      options.path.find_first_of("*%" + options.path_delimiter) != std::string::npos) {
    fail("the case needs a path, since {} puts its file's path into the tag or a field", reporter.id());
  }
  const std::string& path = sample.path ? *sample.path : options.path;
  const LineDecoder decoder{*options.parser, reporter, clock, options.path_key, options.emit_unmatched_lines};
  const Charsets utf8;
  RecordReader reader({file_in_memory(sample.lines), utf8}, options.parser->grouping());
  const uint64_t size = reader.file()->status().size;
  for (Position position;;) {
    Batch batch(options.tag_for(path));
    const ReadResult read = reader.read({position, size, true, true, options.limits}, batch.arena());
    if (read.kind == ReadResult::Kind::NotText) fail("{} cannot read these lines: {}", reporter.id(), read.text);
    if (read.kind == ReadResult::Kind::CaughtUp || read.kind == ReadResult::Kind::Replaced) return;
    const LineBlock block{read.text, path, "lines", position.offset(), position.lines(), read.charset, read.layout};
    position = read.next;
    if (read.kind == ReadResult::Kind::Overlong) {
      emitter.emit(std::move(batch), {}, [&](Batch& /*records*/, Batch& rejected) {
        decoder.set_aside_overlong(block, position.offset() - block.offset, rejected);
      });
    } else if (!read.text.empty()) {
      batch.file = path;
      emitter.emit(std::move(batch), {},
                   [&](Batch& records, Batch& rejected) { decoder.decode(block, records, rejected); });
    }
    emitter.flush();
  }
}

}  // namespace lagline::tail
