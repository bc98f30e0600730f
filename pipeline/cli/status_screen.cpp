#include "pipeline/cli/status_screen.h"

#include <functional>
#include <set>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/latency/diagnosis.h"
#include "pipeline/latency/report_table.h"
#include "pipeline/text_table.h"

namespace lagline {
namespace {

constexpr size_t kMaxRows = 8;
constexpr size_t kLongestSentence = 1000;

// The daemon may be of another version, so a missing field is empty and no fault.
std::span<const Value> list(const Value& object, std::string_view key) {
  const Value value = member(object, key);
  return value.is_array() ? value.items() : std::span<const Value>();
}

std::string text(const Value& object, std::string_view key) {
  return printable(to_text(member(object, key)), kLongestSentence);
}

int64_t number(const Value& object, std::string_view key) { return parse_integer(text(object, key)).value_or(0); }

bool is_open(const Value& incident) { return member(incident, "until").is_null(); }

/// "late in event_to_read (zone)"
std::string describe_verdict(const Value& verdict) {
  const std::string blame = text(verdict, "blame");
  const std::string cause = text(verdict, "cause");
  return text(verdict, "status") + (blame.empty() ? "" : " in " + blame) + (cause.empty() ? "" : " (" + cause + ")");
}

std::string describe_trend(const Value& incident) {
  const std::string trend = text(incident, "trend");
  return trend.empty() ? "" : trend == "steady" ? ", not changing" : ", getting " + trend;
}

void append_incidents(std::string& out, std::span<const Value> incidents) {
  constexpr size_t kMaxOpenShown = 20;
  const auto open = static_cast<size_t>(std::ranges::count_if(incidents, is_open));
  out += open == 0 ? "\nNo incident is open.\n" : fmt::format("\n{} open incident{}:\n", open, open == 1 ? "" : "s");
  for (const Value& each : incidents.first(std::min(open, kMaxOpenShown))) {
    out += fmt::format("  #{} {}: {}, since {}{}\n    {}\n", text(each, "id"), text(each, "subject"),
                       describe_verdict(each), text(each, "since"), describe_trend(each), text(each, "reason"));
  }
  if (open > kMaxOpenShown)
    out += fmt::format("  These are the worst; --json lists the other {}.\n", open - kMaxOpenShown);
  if (open == incidents.size()) return;
  const Value& last = incidents[open];
  out += fmt::format("The last to close was #{} {}: {}, from {} to {}.\n", text(last, "id"), text(last, "subject"),
                     describe_verdict(last), text(last, "since"), text(last, "until"));
}

std::string text_or(const Value& object, std::string_view key, std::string_view otherwise) {
  return member(object, key).is_null() ? std::string(otherwise) : text(object, key);
}

void append_outputs(std::string& out, std::span<const Value> outputs) {
  std::vector<TableRow> rows{{"output", "status", "event_to_read", "read_to_delivery", "complete until"}};
  for (const Value& each : outputs) {
    const auto p99 = [&](std::string_view name) {
      const Value hop = member(member(each, "hops"), name);
      return member(hop, "p99_ms").is_null() ? "-" : describe_millis(number(hop, "p99_ms"));
    };
    rows.push_back({text(each, "id"), text(each, "status"), p99("event_to_read"), p99("read_to_delivery"),
                    text_or(each, "complete_until", "not known")});
  }
  if (rows.size() > 1) append_table(out += '\n', rows, "llrrl");
}

/// "3 late, 40 ok"
std::string describe_counts(const std::function<int64_t(std::string_view)>& count_of) {
  std::string counts;
  for (const std::string_view status : kStatusNames) {
    if (const int64_t count = count_of(status); count > 0) {
      counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, status);
    }
  }
  return counts;
}

void append_senders(std::string& out, std::span<const Value> senders) {
  std::vector<TableRow> rows{{"sender", "status", "last seen", "complete until"}};
  for (const Value& each : senders.first(std::min(senders.size(), kMaxRows))) {
    const bool is_lagline = member(each, "is_lagline") == Value::boolean(true);
    rows.push_back({text(each, "name"), text(each, "status"), text(each, "last_seen"),
                    text_or(each, "complete_until", is_lagline ? "not known" : "not known: it is not lagline")});
  }
  if (rows.size() > 1) append_table(out += '\n', rows, "llll");
  if (senders.size() <= kMaxRows) return;
  out += fmt::format("Senders in all: {}.\n", describe_counts([&](std::string_view status) {
                       return std::ranges::count(senders, Value::text(status),
                                                 [](const Value& each) { return member(each, "status"); });
                     }));
}

void append_monitor(std::string& out, const Value& monitor) {
  const std::span<const Value> groups = list(monitor, "groups");
  // Groups with the same status may lose their time in different hops.
  std::string blame = text(monitor, "blame");
  std::set<std::string> hops{"", blame};
  for (const Value& group : groups) {
    const bool is_alike = member(group, "status") == member(monitor, "status");
    if (is_alike && hops.insert(text(group, "blame")).second) blame += ", " + text(group, "blame");
  }
  const bool is_catching_up = text(monitor, "cause") == name_of(Cause::CatchingUp);
  out +=
      fmt::format("\n{} on stream {}: {}{}{}\n", text(monitor, "name"), text(monitor, "stream"),
                  text(monitor, "status"), blame.empty() ? "" : " in " + blame, is_catching_up ? ", catching up" : "");
  if (groups.empty() || text(monitor, "status") == name_of(Status::Idle)) out += "  " + text(monitor, "reason") + '\n';

  Batch worst("");
  for (const Value& group : groups.first(std::min(groups.size(), kMaxRows))) worst.add({}, group);
  append_report_tables(out, worst.records);
  int64_t group_count = 0;
  const std::string counts = describe_counts([&](std::string_view status) {
    const int64_t count = number(member(monitor, "group_counts"), status);
    group_count += count;
    return count;
  });
  if (group_count > std::ssize(worst.records)) out += fmt::format("These are the worst of {}.\n", counts);

  const std::span<const Value> stopped = list(monitor, "stopped_groups");
  for (size_t i = 0; i < std::min(stopped.size(), kMaxRows); ++i)
    out += (i == 0 ? "Records have stopped coming from " : "; ") + printable(to_text(stopped[i]));
  if (!stopped.empty()) out += stopped.size() > kMaxRows ? "; and more.\n" : ".\n";
}

void append_waiting(std::string& out, std::span<const Value> waits) {
  std::vector<TableRow> rows{{"waiting in", "oldest", "amount"}};
  for (const Value& wait : waits.first(std::min(waits.size(), kMaxRows))) {
    // Something is nearly always on its way.
    if (number(wait, "age_ms") < 1000) continue;
    const int64_t records = number(wait, "records");
    rows.push_back({text(wait, "place"), describe_millis(number(wait, "age_ms")),
                    records > 0 ? describe_records(records) : describe_size(number(wait, "bytes"))});
  }
  if (rows.size() > 1) append_table(out += '\n', rows, "lrr");
}

void append_disk(std::string& out, const Value& disk) {
  if (!disk.is_object()) return;
  out += fmt::format("Disk: {} used of {}", describe_size(number(disk, "used_bytes")),
                     describe_size(number(disk, "limit_bytes")));
  const int64_t left = number(disk, "time_to_full_ms");
  out += member(disk, "time_to_full_ms").is_null() ? ", and not filling up.\n"
         : left == 0                               ? ", and full.\n"
                     : fmt::format(", and full in {} at the present rate.\n", describe_millis(left));
}

}  // namespace

std::string status_screen(const Value& status) {
  std::string out = fmt::format("Running since {}.\n", text(status, "started"));
  append_disk(out, member(status, "disk"));
  for (const Value& note : list(status, "notes")) out += printable(to_text(note), kLongestSentence) + '\n';
  for (const Value& problem : list(status, "problems")) {
    const auto tells_it = [&](const Value& monitor) { return member(monitor, "reason") == problem; };
    if (std::ranges::any_of(list(status, "monitors"), tells_it)) continue;
    out += fmt::format("Unhealthy: {}\n", printable(to_text(problem), kLongestSentence));
  }
  append_incidents(out, list(status, "incidents"));
  append_outputs(out, list(status, "outputs"));
  append_senders(out, list(status, "senders"));
  for (const Value& monitor : list(status, "monitors")) append_monitor(out, monitor);
  append_waiting(out, list(status, "waiting"));
  return out;
}

bool needs_attention(const Value& status) {
  if (std::ranges::any_of(list(status, "incidents"), is_open)) return true;
  return !list(status, "problems").empty() || std::ranges::any_of(list(status, "monitors"), [](const Value& monitor) {
    const std::string verdict = text(monitor, "status");
    return (verdict != name_of(Status::Ok) && verdict != name_of(Status::Idle)) ||
           !list(monitor, "absent_stamps").empty();
  });
}

}  // namespace lagline
