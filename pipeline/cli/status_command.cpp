#include "pipeline/cli/status_command.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/topology.h"
#include "pipeline/latency/diagnosis.h"
#include "pipeline/latency/report_table.h"
#include "pipeline/status/status_socket.h"
#include "pipeline/text_table.h"

namespace lagline {
namespace {

constexpr size_t kMostRows = 8;
constexpr size_t kLongestSentence = 1000;

// The daemon may be of another version, so a missing field is empty and no fault.
Value field(const Value& object, std::string_view key) {
  const Value* value = object.find(key);
  return value != nullptr ? *value : Value();
}

std::span<const Value> list(const Value& object, std::string_view key) {
  const Value value = field(object, key);
  return value.is_array() ? value.items() : std::span<const Value>();
}

std::string text(const Value& object, std::string_view key) {
  return printable(to_text(field(object, key)), kLongestSentence);
}

int64_t number(const Value& object, std::string_view key) { return parse_integer(text(object, key)).value_or(0); }

void append_monitor(std::string& out, const Value& monitor) {
  const std::string blame = text(monitor, "blame");
  const bool is_catching_up = text(monitor, "cause") == name_of(Cause::CatchingUp);
  out +=
      fmt::format("\n{} on stream {}: {}{}{}\n", text(monitor, "name"), text(monitor, "stream"),
                  text(monitor, "status"), blame.empty() ? "" : " in " + blame, is_catching_up ? ", catching up" : "");
  const std::span<const Value> groups = list(monitor, "groups");
  if (groups.empty() || text(monitor, "status") == name_of(Status::Idle)) out += "  " + text(monitor, "reason") + '\n';

  Batch worst("");
  for (const Value& group : groups.first(std::min(groups.size(), kMostRows))) worst.add({}, group);
  append_report_tables(out, worst.records);
  int64_t group_count = 0;
  std::string counts;
  for (const std::string_view status : kStatusNames) {
    const int64_t count = number(field(monitor, "group_counts"), status);
    group_count += count;
    if (count > 0) counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, status);
  }
  if (group_count > std::ssize(worst.records)) out += fmt::format("These are the worst of {}.\n", counts);
}

void append_waiting(std::string& out, std::span<const Value> waits) {
  std::vector<TableRow> rows{{"waiting in", "oldest", "amount"}};
  for (const Value& wait : waits.first(std::min(waits.size(), kMostRows))) {
    // Something is nearly always on its way.
    if (number(wait, "age_ms") < 1000) continue;
    const int64_t records = number(wait, "records");
    rows.push_back({text(wait, "place"), describe_millis(number(wait, "age_ms")),
                    records > 0 ? fmt::format("{} record{}", records, records == 1 ? "" : "s")
                                : describe_size(number(wait, "bytes"))});
  }
  if (rows.size() > 1) append_table(out += '\n', rows, "lrr");
}

std::string screen_of(const Value& status) {
  std::string out = fmt::format("Running since {}.\n", text(status, "started"));
  for (const Value& problem : list(status, "problems")) {
    const auto tells_it = [&](const Value& monitor) { return field(monitor, "reason") == problem; };
    if (std::ranges::any_of(list(status, "monitors"), tells_it)) continue;
    out += fmt::format("Unhealthy: {}\n", printable(to_text(problem), kLongestSentence));
  }
  if (list(status, "monitors").empty()) out += "Its config has no latency source, so there are no verdicts.\n";
  for (const Value& monitor : list(status, "monitors")) append_monitor(out, monitor);
  append_waiting(out, list(status, "waiting"));
  return out;
}

bool needs_attention(const Value& status) {
  return !list(status, "problems").empty() || std::ranges::any_of(list(status, "monitors"), [](const Value& monitor) {
    const std::string verdict = text(monitor, "status");
    return (verdict != name_of(Status::Ok) && verdict != name_of(Status::Idle)) ||
           !list(monitor, "absent_stamps").empty();
  });
}

}  // namespace

int StatusCommand::run(const Host& host) const {
  const std::string folder =
      root_dir.empty() ? Topology(load_config_file(config_path, host.clock), host).root_dir() : root_dir;
  std::optional<std::string> answer;
  try {
    answer = ask_for_status(folder);
    if (!answer) fail("no lagline is running with root_dir {}", folder);
  } catch (const Error& error) {
    log(LogLevel::Error, "{}", error.what());
    return kNoAnswer;
  }
  Arena arena;
  const Result<Value> status = JsonReader().read(*answer, arena);
  if (!status) fail("the daemon's answer is not whole: {}", status.reason());
  host.print(as_json ? *answer + '\n' : screen_of(*status));
  return needs_attention(*status) ? kNeedsAttention : 0;
}

}  // namespace lagline
