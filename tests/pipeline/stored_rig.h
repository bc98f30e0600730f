#pragma once

#include "formats/text.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {

inline const std::string kIntoStream = kFeed + R"(
  <match in>
    @type stream
    stream s
  </match>
)";
inline const std::string kFromStream = R"(
  <source>
    @type stream
    stream s
    tag out
  </source>
)";
inline const std::string kCaptureOut = R"(
  <match out sql.**>
    @type capture
  </match>
)";

inline std::string stream_with(std::string_view options = "") {
  return fmt::format(R"(
  <stream s>
    {}
  </stream>
)",
                     options);
}

inline std::string buffered_printing(std::string_view options) {
  return fmt::format(R"(
    {}
    <match in>
      @type stdout
      @id out
      format json
      <buffer>
        @type file
        chunk_limit_size 400k
        {}
      </buffer>
    </match>
  )",
                     kFeed, options);
}

/// Numbered records, kept in a stream or in a buffer until they are asked for.
struct Stored : Rig {
  MemoryDisk memory;
  Lines fed;
  std::string log;
  bool in_buffer = false;

  Stored() { disk = &memory; }
  ~Stored() { crash(); }

  [[nodiscard]] std::string keeping() const {
    return in_buffer ? buffered_printing("flush_mode lazy\ntotal_limit_size 640k")
                     : stream_with("retention_size 640k") + kIntoStream;
  }

  void feed_batches(int batches, int records, size_t padding = 0) {
    for (int batch = 0; batch < batches; ++batch) {
      const auto first = std::ssize(fed);
      for (int i = 0; i < records; ++i)
        fed.push_back(fmt::format(R"({{"n":{},"p":"{}"}})", fed.size(), noise(padding, fed.size())));
      feed("in", {fed.begin() + first, fed.end()});
    }
  }

  std::map<std::string, std::string> fill(int batches, int records, size_t padding = 0) {
    start(keeping());
    feed_batches(batches, records, padding);
    crash();
    return memory.files();
  }

  Lines recover(const std::map<std::string, std::string>& files) {
    crash();
    memory.restore(files);
    take_log();
    start(in_buffer ? keeping() : keeping() + kFromStream + kCaptureOut);
    flush();
    log = take_log();
    return in_buffer ? split_lines(take_printed()) : take_records();
  }

  [[nodiscard]] bool said(std::string_view text) const { return log.find(text) != std::string::npos; }
  double dropped(const std::string& reason) { return metric({"dropped_total", reason}); }

  [[nodiscard]] Lines set_aside_files() const {
    Lines contents;
    for (const auto& [path, bytes] : memory.files()) {
      if (path.find("/damaged/") != std::string::npos) contents.push_back(bytes);
    }
    return contents;
  }
};

inline Lines paths_with(const std::map<std::string, std::string>& files, std::string_view ending) {
  Lines paths;
  for (const auto& [path, bytes] : files) {
    if (path.ends_with(ending)) paths.push_back(path);
  }
  return paths;
}

inline void for_streams_and_buffers(const std::function<void(Stored&)>& test) {
  for (const bool in_buffer : {false, true}) {
    CAPTURE(in_buffer);
    Stored stored;
    stored.in_buffer = in_buffer;
    test(stored);
  }
}

}  // namespace lagline::test
