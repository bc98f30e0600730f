#include "pipeline/net/multipart.h"

#include "formats/text.h"

namespace lagline {
namespace {

/// The value of `name` in a header such as `form-data; name="json"`; empty if it has none.
std::string_view header_parameter(std::string_view header, std::string_view name) {
  for (const std::string_view part : split(header, ';')) {
    const size_t equals = part.find('=');
    if (equals == std::string_view::npos || !equal_ignoring_case(trim(part.substr(0, equals)), name)) continue;
    const std::string_view value = trim(part.substr(equals + 1));
    return value.size() > 1 && value.starts_with('"') && value.ends_with('"') ? value.substr(1, value.size() - 2)
                                                                              : value;
  }
  return {};
}

std::string_view name_in_headers(std::string_view headers) {
  for (const std::string_view line : split(headers, '\n')) {
    if (equal_ignoring_case(line.substr(0, line.find(':')), "Content-Disposition"))
      return header_parameter(line, "name");
  }
  return {};
}

}  // namespace

Result<std::vector<std::pair<std::string, std::string>>> multipart_fields(std::string_view content_type,
                                                                          std::string_view body) {
  constexpr size_t kMaxParts = 1024;
  constexpr size_t kLongestBoundary = 70;
  constexpr size_t kLongestHeaders = 8192;
  constexpr std::string_view kBlankLine = "\r\n\r\n";
  const std::string_view boundary = header_parameter(content_type, "boundary");
  if (boundary.empty() || boundary.size() > kLongestBoundary) return Failure{"its Content-Type has no valid boundary"};
  const std::string delimiter = fmt::format("\r\n--{}", boundary);

  // The first delimiter may come at the very start, without its line break.
  const size_t first = body.find(delimiter.substr(2));
  if (first == std::string_view::npos) return Failure{"its boundary does not occur in it"};
  body.remove_prefix(first + delimiter.size() - 2);
  std::vector<std::pair<std::string, std::string>> fields;
  while (!body.starts_with("--")) {
    if (fields.size() == kMaxParts) return Failure{"it has more than 1,024 parts"};
    const size_t headers = body.substr(0, kLongestHeaders).find(kBlankLine);
    const size_t end = headers == std::string_view::npos ? headers : body.find(delimiter, headers + 2);
    if (end == std::string_view::npos) return Failure{"a part of it is cut short"};
    const size_t start = std::min(headers + kBlankLine.size(), end);
    fields.emplace_back(name_in_headers(body.substr(0, headers)), body.substr(start, end - start));
    body.remove_prefix(end + delimiter.size());
  }
  return fields;
}

}  // namespace lagline
