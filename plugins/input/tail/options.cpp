#include "plugins/input/tail/options.h"

#include <filesystem>

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr uint64_t kFewestBytesPerSecond = 8192;

bool means_raw_bytes(std::string_view encoding) {
  return equal_ignoring_case(encoding, "ascii-8bit") || equal_ignoring_case(encoding, "binary");
}

}  // namespace

void Options::describe(Schema<Options>& s) {
  s.option("path", &Options::path)
      .required()
      .help("Files to follow. A path may hold `*`, `**/` for any folders, and a date such as `%Y%m%d`.");
  s.option("path_delimiter", &Options::path_delimiter).defaults_to(",").help("What separates several paths.");
  s.option("glob_policy", &Options::glob_policy)
      .one_of({"backward_compatible", "extended", "always"})
      .defaults_to("backward_compatible")
      .help("What makes a path a pattern: `*`; also `?` and `[set]`; or also `{a,b}`.");
  s.option("exclude_path", &Options::exclude_path).help("Paths or patterns to leave out.");
  s.option("path_timezone", &Options::path_timezone).help("The zone of the dates in paths, if not the local one.");
  s.option("limit_recently_modified", &Options::limit_recently_modified)
      .help("Leave a file closed, until it changes, if it has not changed for this long.");
  s.option("tag", &Options::tag).required().help("The records' tag. A `*` becomes the path, with dots for slashes.");
  s.option("read_from_head", &Options::read_from_head)
      .defaults_to("false")
      .help("At the first start, read what the files already hold. Files that appear later are always read whole.");
  s.option("pos_file", &Options::pos_file)
      .help(
          "A copy of the positions in fluentd's format, read at the first start. With read_from_head, deleting it "
          "rereads the files.");
  s.option("follow_inodes", &Options::follow_inodes)
      .defaults_to("false")
      .help("List unfinished rotated files in pos_file too. Renamed files are recognised either way.");
  s.option("path_key", &Options::path_key).help("Field that gets the file's path, unless the record has it already.");
  s.option("emit_unmatched_lines", &Options::emit_unmatched_lines)
      .defaults_to("false")
      .help("Emit a line that does not parse under the usual tag, in the field unmatched_line, and not to @ERROR.");
  s.option("max_line_size", &Options::max_line_size)
      .defaults_to("16m")
      .at_least("1")
      .at_most("1g")
      .help("A line that is longer, with its newline, is dropped and counted. A multiline record is cut here.");
  s.option("max_deleted_size", &Options::max_deleted_size)
      .help(
          "Most disk space for deleted files that are still being read. Past it, the oldest are dropped and counted.");
  s.option("read_lines_limit", &Options::read_lines_limit)
      .at_least("1")
      .help("Most lines in one file's turn, which otherwise lasts about 256 KiB.");
  s.option("partial_line_flush_interval", &Options::partial_line_flush_interval)
      .help("Take any last line without its newline, not only whole JSON, once the file has not grown for this long.");
  s.option("multiline_flush_interval", &Options::multiline_flush_interval)
      .help("Take the last multiline record once the file has not grown for this long, and not 5 seconds.");
  s.option("read_bytes_limit_per_second", &Options::read_bytes_limit_per_second)
      .help("The most to read from each file in a second, as a size of 8k or more. -1 means no limit.");
  s.option("from_encoding", &Options::from_encoding)
      .help("What the files are written in, such as UTF-16, ISO-8859-1 or Shift_JIS. They are converted to UTF-8.");
  s.option("encoding", &Options::encoding).help("The same as from_encoding, if that is not set.");
  s.option("rotate_wait", &Options::rotate_wait)
      .defaults_to("5s")
      .help("How long a rotated or deleted file stays open after it last grew.");
  s.option("refresh_interval", &Options::refresh_interval)
      .defaults_to("60s")
      .at_least("10ms")
      .help("How often to look for files even though nothing seems to have changed.");
  s.option("enable_stat_watcher", &Options::enable_stat_watcher)
      .defaults_to("true")
      .help("Hear of changes from inotify. Without it, files and folders are polled.");
  s.option("enable_watch_timer", &Options::enable_watch_timer)
      .defaults_to("true")
      .help("Also check up to 1,000 files a second for changes that inotify does not report.");
  s.section("parse", &Options::parser).required().help("How a line becomes a record.");
}

void Options::configure(const Setup& setup) {
  if (!enable_stat_watcher && !enable_watch_timer) {
    fail_at(setup.where("enable_watch_timer"), "enable_watch_timer and enable_stat_watcher cannot both be false");
  }
  if (multiline_flush_interval && parser->grouping() == nullptr) {
    setup.warn(setup.where("multiline_flush_interval"),
               "multiline_flush_interval needs the multiline parser to have effect");
  }
  configure_paths(setup);
  configure_limits(setup);
  configure_charsets(setup);

  if (pos_file) {
    if (pos_file->empty()) fail_at(setup.where("pos_file"), "pos_file cannot be empty");
    setup.claim("pos_file " + std::filesystem::absolute(*pos_file).lexically_normal().string(),
                "give each tail its own");
    paths.exclude_file(*pos_file);
  }
  // Saved positions survive any change of this name; see state_assigner.h.
  state_name = setup.state_name(pos_file ? *pos_file : fmt::format("{}:{}", tag, path));
}

void Options::configure_paths(const Setup& setup) {
  if (path_delimiter.empty()) fail_at(setup.where("path_delimiter"), "path_delimiter cannot be empty");
  if (glob_policy == GlobPolicy::Always && path_delimiter == ",") {
    fail_at(setup.where("glob_policy"), "glob_policy always needs a path_delimiter other than the comma");
  }
  paths = DatedPaths(glob_policy, path_timezone.value_or(TimeZone::local()));
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + path_delimiter.size()) {
    end = path.find(path_delimiter, start);
    paths.include(std::string_view(path).substr(start, end - start));
  }
  if (paths.at_any_time().included.empty()) fail_at(setup.where("path"), "path names no file");
  for (const std::string& entry : exclude_path) paths.exclude(entry);
}

void Options::configure_limits(const Setup& setup) {
  limits.bytes_per_line = max_line_size.bytes;
  if (read_lines_limit) limits.lines_per_turn = *read_lines_limit;
  if (read_bytes_limit_per_second.value_or("-1") == "-1") return;
  located_at(setup.where("read_bytes_limit_per_second"), [&] {
    bytes_per_second = std::max(parse_size(*read_bytes_limit_per_second).bytes, kFewestBytesPerSecond);
    limits.bytes_per_turn = *bytes_per_second;
  });
}

void Options::configure_charsets(const Setup& setup) {
  if (encoding && !means_raw_bytes(*encoding)) {
    located_at(setup.where("encoding"), [&] {
      if (!from_encoding) {
        charsets = Charsets(Encoding(*encoding));
      } else if (!Encoding(*encoding).is_utf8()) {
        setup.warn(setup.where("encoding"), "encoding has no effect here, since text is always converted to UTF-8");
      }
    });
  }
  if (!from_encoding) return;
  located_at(setup.where("from_encoding"),
             [&] { charsets = Charsets(Encoding(means_raw_bytes(*from_encoding) ? "UTF-8" : *from_encoding)); });
}

std::string Options::tag_for(std::string_view file_path) const {
  const size_t star = tag.find('*');
  if (star == std::string::npos) return tag;
  std::string dotted;
  for (const char c : file_path) {
    const bool is_dot = c == '/' || c == '.';
    if (!is_dot || !(dotted.empty() || dotted.ends_with('.'))) dotted += is_dot ? '.' : c;
  }
  return std::string(tag).replace(star, 1, dotted);
}

}  // namespace lagline::tail
