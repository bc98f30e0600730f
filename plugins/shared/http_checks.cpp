#include "plugins/shared/http_checks.h"

#include <unistd.h>

#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

void check_headers(const StringPairs& headers, const Location& at) {
  const auto fits_name = [](char c) { return c > ' ' && c < 0x7F && c != ':' && c != ';'; };
  const auto breaks_line = [](char c) { return c == '\r' || c == '\n' || c == '\0'; };
  for (const auto& [name, value] : headers) {
    if (name.empty() || !std::ranges::all_of(name, fits_name))
      fail_at(at, "\"{}\" is not a valid header name", printable(without_joined_value(name)));
    if (std::ranges::any_of(value, breaks_line)) fail_at(at, "the header {} has a line break in it", name);
  }
}

void check_readable(const Setup& setup, std::initializer_list<std::string_view> options) {
  for (const std::string_view option : options) {
    const Parameter* file = setup.section().find(option);
    if (file == nullptr || file->value.empty() || ::access(file->value.c_str(), R_OK) == 0) continue;
    fail_at(file->value_at, "{}: cannot read {}: {}", option, file->value, errno_text());
  }
}

}  // namespace lagline
