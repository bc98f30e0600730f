#include "plugins/input/dashboard/api.h"

#include "formats/text.h"
#include "pipeline/status/snapshot.h"
#include "pipeline/status/subject_details.h"

namespace lagline::dashboard {
namespace {

constexpr int64_t kUsualGroups = 50;
constexpr int64_t kMostGroups = 2000;

/// A request's parameters. Each is taken once, so that one which nothing takes can be refused.
class Parameters {
 public:
  explicit Parameters(std::string_view query) : left_(form_fields(query)) {}

  std::optional<std::string> take(std::string_view name) {
    const auto found = std::ranges::find(left_, name, &decltype(left_)::value_type::first);
    if (found == left_.end()) return std::nullopt;
    std::string value = std::move(found->second);
    left_.erase(found);
    return value;
  }

  /// Throws Error.
  void expect_no_more() const {
    if (!left_.empty()) fail("the parameter {} does not belong here", printable(left_.front().first));
  }

 private:
  std::vector<std::pair<std::string, std::string>> left_;
};

Subject take_subject(Parameters& parameters) {
  using enum Subject::Kind;
  if (const std::optional<std::string> report = parameters.take(Subject::parameter_of(Report))) {
    const std::optional<std::string> group = parameters.take(Subject::parameter_of(Group));
    return {group ? Group : Report, group.value_or(""), *report};
  }
  for (const Subject::Kind kind : {Source, Sender, Output}) {
    if (const std::optional<std::string> name = parameters.take(Subject::parameter_of(kind))) return {kind, *name};
  }
  fail("name a source, a sender, an output, or a report and its group, as in ?output=ID");
}

Subject subject_in(const HttpRequest& request) {
  Parameters parameters(request.query);
  Subject subject = take_subject(parameters);
  parameters.expect_no_more();
  return subject;
}

std::optional<std::string> list_groups(const HttpRequest& request, const ComponentRegistry& components) {
  Parameters parameters(request.query);
  const std::optional<std::string> report = parameters.take("report");
  const std::string search = parameters.take("search").value_or("");
  const std::optional<std::string> limit = parameters.take("limit");
  const int64_t most = limit ? parse_integer(*limit).value_or(0) : kUsualGroups;
  parameters.expect_no_more();
  if (!report) fail("name the report, as in ?report=latency");
  if (most < 1 || most > kMostGroups) fail("limit must be from 1 to {}", kMostGroups);
  return groups_json(*report, search, static_cast<size_t>(most), components);
}

std::optional<std::string> list_records(const HttpRequest& request, const ComponentRegistry& components) {
  const Subject subject = subject_in(request);
  if (subject.kind == Subject::Kind::Report) fail("name one of the report's groups too, as in &group=NAME");
  return slow_records_json(subject, components);
}

HttpResponse json_or_not_found(const std::optional<std::string>& json) {
  if (!json) return {404, "The running config has no source, output or report of this name.\n"};
  return {200, *json + '\n', "application/json"};
}

}  // namespace

std::optional<HttpResponse> answer_api(const HttpRequest& request, const ComponentRegistry& components,
                                       Instant now) try {
  if (request.path == "/api/status") return json_or_not_found(status_json(components, now));
  if (request.path == "/api/groups") return json_or_not_found(list_groups(request, components));
  if (request.path == "/api/history") return json_or_not_found(history_json(subject_in(request), components, now));
  if (request.path == "/api/records") return json_or_not_found(list_records(request, components));
  return std::nullopt;
} catch (const Error& error) {
  return HttpResponse{400, fmt::format("Bad request: {}.\n", error.what())};
}

}  // namespace lagline::dashboard
