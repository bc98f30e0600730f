// Whatever lies under root_dir, the daemon starts or refuses with an Error.
//
// Checksums would stop a fuzzer at the door, so the input is a list of edits to a good state. Some change raw bytes.
// Others change a payload and seal its frame anew, which reaches the decoders behind the checksums.

#include "pipeline/context/handover.h"
#include "pipeline/engine/engine.h"
#include "pipeline/storage/parts.h"
#include "tests/fuzz/edits.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using Files = std::map<std::string, std::string>;

constexpr std::string_view kConfig = R"(
<system>
  root_dir /state
  threads 0
</system>
<stream s>
  shards 2
</stream>
<source>
  @type sample
  sample {"k":"a","n":[1,2.5,{"x":null}],"v":3,"ts":"2021-01-01T00:00:00Z"}
  tag in
</source>
<source>
  @type stream_sql
  stream s
  files stored.sql
</source>
<source>
  @type latency
  stream s
  group_by k
  <stamp event>
    key ts
  </stamp>
</source>
<source>
  @type stream
  stream s
  tag copy
</source>
<match in>
  @type stream
  stream s
  partition_key k
</match>
<match **>
  @type stdout
  <buffer tag>
    flush_interval 2s
  </buffer>
</match>
)";

struct StepClock final : Clock {
  Instant time = instant_from_millis(1'609'459'200'000);
  [[nodiscard]] Instant now() const override { return time; }
  [[nodiscard]] Duration uptime() const override { return time - StepClock().time; }
};

/// Runs for some seconds from `first_second` on, and is then killed.
void run(MemoryDisk& disk, int first_second, int seconds) {
  StepClock clock;
  clock.time += std::chrono::seconds(first_second);
  Handover handover;
  const ConfigFile file{LAGLINE_SOURCE_DIR "/tests/fuzz/stored.conf", std::string(kConfig)};
  Topology topology(
      load_config(file, clock),
      {clock, disk, [](std::string_view text, const auto& /*give_up*/) { return text.size(); }, handover});
  Engine engine(topology);
  for (; seconds > 0; --seconds, clock.time += std::chrono::seconds(1)) engine.settle();
}

Files good_state() {
  log_to([](std::string_view) {});
  MemoryDisk disk;
  run(disk, 0, 4);
  // A start leaves one entry for each key, so that an edit to the journal is not overwritten by a later commit.
  run(disk, 4, 1);
  return disk.files();
}

/// A payload may start with parts, which have checksums of their own.
void edit_payload(std::string_view payload, ByteWriter& out, FuzzedDataProvider& input, int& pieces_to_pass) {
  while (!payload.empty()) {
    const size_t part = size_of_intact_part(payload);
    std::string piece(part > 0 ? payload.substr(kPartHeaderSize, part - kPartHeaderSize) : payload);
    if (pieces_to_pass-- == 0) fuzz::edit_bytes(piece, input);
    part > 0 ? write_part(out, piece) : out.raw(piece);
    payload.remove_prefix(part > 0 ? part : payload.size());
  }
}

void edit_a_frame(std::string& file, FuzzedDataProvider& input) {
  MemoryDisk disk;
  disk.restore({{"file", file}});
  FrameScanner scanner(disk.open_to_read("file"), "file");
  FrameRunWriter runs;
  std::string edited = preamble();
  int pieces_to_pass = input.ConsumeIntegral<uint8_t>() % 32;
  Arena arena;
  std::vector<Damage> damage;
  for (uint64_t offset = kPreambleSize; const auto stored = scanner.next(offset, file.size(), &arena, damage);) {
    const FrameHeader& header = stored->header;
    Frame frame(header.count, header.layout);
    edit_payload(stored->payload, frame.out(), input, pieces_to_pass);
    frame.seal();
    // Each frame keeps its form, and so most keep their offsets.
    if (stored->size == kFrameHeaderSize + header.payload_size) runs.end_run();
    edited += runs.encode(frame, edited.size(), header.first_index, header.time);
  }
  file = edited;
}

}  // namespace
}  // namespace lagline::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline::test;
  static const Files good = good_state();
  Files files = good;
  FuzzedDataProvider input(data, size);
  for (int edits = 0; edits < 4 && input.remaining_bytes() > 0; ++edits) {
    std::string& file =
        std::next(files.begin(), input.ConsumeIntegralInRange<int>(0, static_cast<int>(files.size()) - 1))->second;
    input.ConsumeBool() ? edit_a_frame(file, input) : lagline::fuzz::edit_bytes(file, input);
  }
  MemoryDisk disk;
  disk.restore(files);
  try {
    run(disk, 12, 1);
  } catch (const lagline::Error&) {
    // A refusal is an answer.
  }
  return 0;
}
