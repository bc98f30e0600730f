#include "plugins/input/tail/options.h"

#include <filesystem>

#include "formats/text.h"
#include "pipeline/os/glob.h"

namespace lagline::tail {
namespace {

void add_globs(std::string_view entry, GlobPolicy policy, std::vector<std::string>& globs) {
  if (trim(entry).empty()) return;
  for (std::string& glob : globs_for(trim(entry), policy)) globs.push_back(std::move(glob));
}

}  // namespace

void Options::describe(Schema<Options>& s) {
  s.option("path", &Options::path).required().help("Files to follow. A path may hold `*`, and `**/` for any folders.");
  s.option("path_delimiter", &Options::path_delimiter).defaults_to(",").help("What separates several paths.");
  s.option("glob_policy", &Options::glob_policy)
      .one_of({"backward_compatible", "extended", "always"})
      .defaults_to("backward_compatible")
      .help("What makes a path a pattern: `*`; also `?` and `[set]`; or also `{a,b}`.");
  s.option("exclude_path", &Options::exclude_path).help("Paths or patterns to leave out.");
  s.option("limit_recently_modified", &Options::limit_recently_modified)
      .help("Leave a file closed, until it changes, if it has not changed for this long.");
  s.option("tag", &Options::tag).required().help("The records' tag. A `*` becomes the path, with dots for slashes.");
  s.option("read_from_head", &Options::read_from_head)
      .defaults_to("false")
      .help("At the first start, read what the files already hold. Files that appear later are always read whole.");
  s.option("pos_file", &Options::pos_file)
      .help("A copy of the positions in fluentd's format, read at the first start. Deleting it forgets them.");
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
      .help("A line that is longer, with its newline, is dropped and counted.");
  s.option("read_lines_limit", &Options::read_lines_limit)
      .at_least("1")
      .help("Most lines in one file's turn, which otherwise lasts about 256 KiB.");
  s.option("partial_line_flush_interval", &Options::partial_line_flush_interval)
      .help("Take a last line without its newline once the file has not grown for this long.");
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
  s.refuse("from_encoding", "lines are not converted, so have the file written in UTF-8");
}

void Options::configure(const Setup& setup) {
  if (path_delimiter.empty()) fail_at(setup.where("path_delimiter"), "path_delimiter cannot be empty");
  if (glob_policy == GlobPolicy::Always && path_delimiter == ",") {
    fail_at(setup.where("glob_policy"), "glob_policy always needs a path_delimiter other than the comma");
  }
  if (!enable_stat_watcher && !enable_watch_timer) {
    fail_at(setup.where("enable_watch_timer"), "enable_watch_timer and enable_stat_watcher cannot both be false");
  }
  located_at(setup.where("path"), [&] {
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + path_delimiter.size()) {
      end = path.find(path_delimiter, start);
      add_globs(std::string_view(path).substr(start, end - start), glob_policy, patterns.included);
    }
    if (patterns.included.empty()) fail("path names no file");
  });
  located_at(setup.where("exclude_path"), [&] {
    for (const std::string& entry : exclude_path) add_globs(entry, glob_policy, patterns.excluded);
  });
  limits = {max_line_size.bytes, read_lines_limit ? static_cast<uint64_t>(*read_lines_limit) : UINT64_MAX};

  if (pos_file) {
    if (pos_file->empty()) fail_at(setup.where("pos_file"), "pos_file cannot be empty");
    setup.claim("pos_file " + std::filesystem::absolute(*pos_file).lexically_normal().string(),
                "give each tail its own");
    patterns.excluded.push_back(escape_glob(*pos_file));
  }
  // In fluentd, positions go with the pos_file, and outlive any edit of the path or the tag.
  state_name = setup.state_name(pos_file ? *pos_file : fmt::format("{}:{}", tag, path));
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
