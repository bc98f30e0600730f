// Whatever lies under root_dir, the daemon starts or refuses with an Error.
//
// Checksums would stop a fuzzer at the door, so the input is a list of edits to a good state. Some change raw bytes.
// Others change a part and seal its frame anew, which reaches the decoders behind the checksums.

#include "pipeline/engine/engine.h"
#include "pipeline/plugin/handover.h"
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
};

/// Runs for some seconds from `first_second` on, and is then killed.
void run(MemoryDisk& disk, int first_second, int seconds) {
  StepClock clock;
  clock.time += std::chrono::seconds(first_second);
  Handover handover;
  const ConfigFile file{LAGLINE_SOURCE_DIR "/tests/fuzz/stored.conf", std::string(kConfig)};
  Topology topology(load_config(file, clock), {clock, disk, [](std::string_view) {}, handover});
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

void edit_a_part(std::string& file, FuzzedDataProvider& input) {
  MemoryDisk disk;
  disk.restore({{"file", file}});
  FrameScanner scanner(disk.open_to_read("file"), "file");
  std::string edited = preamble();
  auto parts_to_pass = input.ConsumeIntegral<uint8_t>() % 64;
  Arena arena;
  std::vector<Damage> damage;
  for (uint64_t offset = kPreambleSize; const auto stored = scanner.next(offset, file.size(), &arena, damage);) {
    Frame frame;
    bool is_head = true;
    for (Parts parts(stored->payload); !parts.at_end(); is_head = false) {
      std::string part(parts.next().rest());
      if (parts_to_pass-- == 0) fuzz::edit_bytes(part, input);
      (is_head ? frame.head() : frame.add_record()).raw(part);
    }
    frame.seal();
    edited += frame.stamp(stored->header.first_index, stored->header.time);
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
    input.ConsumeBool() ? edit_a_part(file, input) : lagline::fuzz::edit_bytes(file, input);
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
