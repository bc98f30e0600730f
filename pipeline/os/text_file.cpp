#include "pipeline/os/text_file.h"

#include <algorithm>
#include <utility>

#include "formats/compressed.h"
#include "formats/encoding.h"
#include "formats/text.h"
#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

std::string read_text_file(const std::string& path) {
  std::string bytes = read_whole_file(path);
  if (const std::string_view encoding = wide_encoding_of(bytes); !encoding.empty()) {
    const std::string wide = std::exchange(bytes, {});
    Encoding(encoding).to_utf8(bytes, wide);
  }
  refuse_unless_text(bytes, path);
  const std::string_view saved = without_bom(bytes);
  std::string text;
  for (size_t at = 0; at < saved.size(); ++at) {
    if (!saved.substr(at).starts_with("\r\n")) text += saved[at];
  }
  // Otherwise a comment in the first line would swallow the whole file.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  warn_unless_utf8(text, {path, 1});
  return text;
}

void refuse_unless_text(std::string_view start, const std::string& name) {
  if (starts_as_compressed(start)) fail_at({name}, "this is compressed, or a spreadsheet; unpack or export it as text");
  if (const std::string_view encoding = wide_encoding_of(start); !encoding.empty()) {
    fail_at({name}, "this is in {}; save it again as UTF-8", encoding);
  }
}

bool warn_unless_utf8(std::string_view text, Location first_line) {
  if (is_valid_utf8(text)) return false;
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto bad = std::ranges::find_if_not(lines, is_valid_utf8);
  first_line.line += static_cast<int>(bad - lines.begin());
  log(LogLevel::Warn,
      "{}: this line is not UTF-8; if the file is in Latin-1, Shift_JIS or the like, save it as UTF-8: {}",
      first_line.to_string(), printable(trim(*bad), 80));
  return true;
}

}  // namespace lagline
