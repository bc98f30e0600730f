#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "formats/gzip.h"
#include "tests/support/rig.h"

namespace lagline::test {

inline std::string gzipped(std::string_view text) {
  std::string bytes;
  append_gzip(bytes, text);
  return bytes;
}

inline Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

/// A rig with one tail, of logs/app.log unless its options name another path.
struct TailRig : Rig {
  static std::string config(std::string_view options, std::string_view parser = "@type none") {
    return fmt::format(R"(
      <source>
        @type tail
        @id in
        path $DIR/logs/app.log
        tag app
        {}
        <parse>
          {}
        </parse>
      </source>
      <match **>
        @type capture
      </match>
    )",
                       options, parser);
  }

  void follow(std::string_view options = "read_from_head true", std::string_view parser = "@type none") {
    last_config = config(options, parser);
    start(last_config);
  }
  /// Starts again with the same config.
  void resume() { start(last_config); }

  // These take names within logs/.
  [[nodiscard]] std::string log(std::string_view name) const { return dir / fmt::format("logs/{}", name); }
  void write(std::string_view name, std::string_view text) const { dir.write(log(name), text); }
  void append(std::string_view name, std::string_view text) const { dir.append(log(name), text); }
  void rename(std::string_view from, std::string_view to) const { std::filesystem::rename(log(from), log(to)); }
  void remove(std::string_view name) const { std::filesystem::remove(log(name)); }
  void copy(std::string_view from, std::string_view to) const { write(to, dir.read(log(from))); }
  void compress(const std::string& name) const {
    write(name + ".gz", gzipped(dir.read(log(name))));
    remove(name);
  }
  /// Moves the file's time back.
  void age(std::string_view name, Duration by) const {
    std::filesystem::last_write_time(log(name), std::filesystem::last_write_time(log(name)) - by);
  }

  /// Settles, and returns the lines that the none parser passed on since the last call.
  Lines lines() {
    settle();
    Lines lines = take_records();
    Arena arena;
    for (std::string& line : lines) line = parse_json(line, arena).fields().front().value.as_text();
    return lines;
  }

  double events(std::string_view name) { return metric({fmt::format("event=\"{}\"", name)}); }
  double dropped(std::string_view reason) { return metric({fmt::format("reason=\"{}\"", reason)}); }

  /// How often `text` occurs in all that has been logged.
  size_t logged(std::string_view text) {
    whole_log += take_log();
    size_t count = 0;
    for (size_t at = 0; (at = whole_log.find(text, at)) != std::string::npos; ++at) ++count;
    return count;
  }

  std::string last_config;
  std::string whole_log;
};

}  // namespace lagline::test
