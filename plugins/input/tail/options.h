#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/plugin/parser.h"
#include "plugins/input/tail/dated_paths.h"
#include "plugins/input/tail/line_reader.h"

namespace lagline::tail {

struct Options {
  std::string path;
  std::string path_delimiter;
  GlobPolicy glob_policy = GlobPolicy::BackwardCompatible;
  std::vector<std::string> exclude_path;
  std::optional<TimeZone> path_timezone;
  std::optional<Duration> limit_recently_modified;
  std::string tag;
  bool read_from_head = false;
  std::optional<std::string> pos_file;
  bool follow_inodes = false;
  std::optional<std::string> path_key;
  bool emit_unmatched_lines = false;
  ByteSize max_line_size;
  std::optional<ByteSize> max_deleted_size;
  std::optional<int64_t> read_lines_limit;
  std::optional<Duration> partial_line_flush_interval;
  std::optional<Duration> multiline_flush_interval;
  std::optional<std::string> read_bytes_limit_per_second;
  std::optional<std::string> encoding;
  std::optional<std::string> from_encoding;
  Duration rotate_wait{};
  Duration refresh_interval{};
  bool enable_stat_watcher = true;
  bool enable_watch_timer = true;
  std::unique_ptr<Parser> parser;

  // Computed by configure().
  DatedPaths paths;
  Charsets charsets;
  std::optional<uint64_t> bytes_per_second;
  LineLimits limits;
  std::string state_name;

  static void describe(Schema<Options>& s);
  void configure(const Setup& setup);

  [[nodiscard]] std::string tag_for(std::string_view file_path) const;

 private:
  void configure_paths(const Setup& setup);
  void configure_limits(const Setup& setup);
  void configure_charsets(const Setup& setup);
};

}  // namespace lagline::tail
