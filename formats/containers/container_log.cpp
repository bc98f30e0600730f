#include "formats/containers/container_log.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kContainerIdSize = 64;
constexpr size_t kLongestFileName = 255;

bool is_hex(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); });
}

/// POD_NAMESPACE_CONTAINER-ID.log. kubelet cuts a name that is too long, and with it the id.
ContainerNames names_of_link(std::string_view file_name) {
  const std::vector<std::string_view> parts = split(file_name.substr(0, file_name.rfind(".log")), '_');
  const size_t dash = parts.size() == 3 ? parts[2].rfind('-') : std::string_view::npos;
  if (dash == std::string_view::npos) return {};
  const std::string_view id = parts[2].substr(dash + 1);
  if (!is_hex(id) || (id.size() != kContainerIdSize && file_name.size() != kLongestFileName)) return {};
  return {
      .container_name = parts[2].substr(0, dash), .namespace_name = parts[1], .pod_name = parts[0], .container_id = id};
}

}  // namespace

std::optional<CriLine> CriLine::split(std::string_view line) {
  constexpr std::string_view kStdout = "stdout";
  constexpr std::string_view kStderr = "stderr";
  const size_t time_end = line.find(' ');
  if (time_end == std::string_view::npos) return std::nullopt;
  std::string_view rest = line.substr(time_end + 1);
  const bool is_stdout = rest.starts_with("stdout ");
  if (!is_stdout && !rest.starts_with("stderr ")) return std::nullopt;
  rest.remove_prefix(kStdout.size() + 1);
  const size_t tags_end = std::ranges::find(rest, ' ') - rest.begin();
  if (tags_end == 0) return std::nullopt;
  return CriLine{line.substr(0, time_end), is_stdout ? kStdout : kStderr, rest.substr(0, tags_end),
                 rest.substr(std::min(tags_end + 1, rest.size()))};
}

ContainerNames ContainerNames::of_path(std::string_view path) {
  const std::vector<std::string_view> steps = split(path, '/');
  if (steps.empty()) return {};
  const std::string_view file_name = steps.back();
  if (const std::string_view id = file_name.substr(0, file_name.find("-json.log"));
      id.size() == kContainerIdSize && is_hex(id)) {
    return {.container_id = id};
  }
  // NAMESPACE_POD_UID/CONTAINER/RESTARTS.log
  const std::optional<int64_t> restarts = parse_integer(file_name.substr(0, file_name.find(".log")));
  if (!restarts || steps.size() < 3) return names_of_link(file_name);
  const std::vector<std::string_view> pod = split(steps[steps.size() - 3], '_');
  if (pod.size() != 3) return {};
  return {steps[steps.size() - 2], pod[0], pod[1], pod[2], {}, restarts};
}

}  // namespace lagline
