#include "pipeline/status/snapshot.h"

#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "pipeline/latency/monitor.h"

namespace lagline {
namespace {

constexpr Metric kHealthProblems{"lagline_health_problems",
                                 "How many things keep records from moving; 0 when healthy."};
constexpr Metric kOldestWaiting{"lagline_oldest_waiting_age_seconds",
                                "Age of the oldest record that waits for this source or in this output's buffer."};

/// A source that is held up for longer than this is not just waiting its turn.
constexpr Duration kLongestHealthyHold = std::chrono::seconds(10);
constexpr size_t kMostShards = 256;

Value millis(Duration span) { return Value::integer(to_millis(span)); }

/// An array with an object for each of `items`, which `fill` sets the fields of.
template <class Items, class Fill>
Value objects(const Items& items, Arena& arena, Fill fill) {
  std::vector<Value> values;
  for (const auto& item : items) {
    Record object(arena, {});
    fill(item, object);
    values.push_back(object.object());
  }
  return Value::array(arena.copy<Value>(values));
}

void write_consumer(const Consumer* consumer, Record& out) {
  std::vector<ShardLag> shards = consumer->lag_by_shard();
  out.set_text("stream", consumer->stream().name());
  out.set_text("consumer", consumer->name());
  out.append("unread", Value::count(consumer->unread()));
  out.append("lag_ms",
             millis(shards.empty() ? Duration::zero() : std::ranges::max(shards, {}, &ShardLag::behind).behind));
  if (shards.size() > kMostShards) {
    std::ranges::stable_sort(shards, std::greater(), &ShardLag::behind);
    shards.resize(kMostShards);
  }
  out.append("shards", objects(shards, out.arena(), [](const ShardLag& lag, Record& shard) {
               shard.set_text("shard", shard_id(lag.shard));
               shard.append("lag_ms", millis(lag.behind));
             }));
}

void write_plugin(const Reporter& plugin, Record& out) {
  const auto totals = [&](const std::map<std::string, uint64_t>& by_name) {
    Record object(out.arena(), {});
    for (const auto& [name, total] : by_name) object.append(out.arena().copy(name), Value::count(total));
    return object.object();
  };
  const Reporter::Counts counts = plugin.counts();
  out.set_text("id", plugin.id());
  out.set_text("category", plugin.category());
  out.set_text("type", plugin.type());
  out.append("in", Value::count(counts.in));
  out.append("out", Value::count(counts.out));
  out.append("dropped", totals(counts.dropped));
  out.append("events", totals(counts.events));
}

}  // namespace

std::string status_json(const Roster& roster, Instant now) {
  Arena arena;
  std::vector<Value> problems;
  for (const std::string& problem : health_problems(roster, now)) problems.push_back(Value::text(arena.copy(problem)));

  Record all(arena, {});
  all.set_text("now", to_iso8601(now));
  all.set_text("started", to_iso8601(roster.started));
  all.append("problems", Value::array(problems));
  all.append("monitors",
             objects(roster.monitors, arena, [](const Monitor* monitor, Record& out) { monitor->write_to(out); }));
  all.append("waiting", objects(find_waits(roster, now), arena, [&](const Wait& wait, Record& out) {
               out.set_text("plugin_id", wait.station->reporter.id());
               write_backlog(wait, wait.age(now), out);
               out.append("why", wait.why.empty() ? Value() : Value::text(arena.copy(wait.why)));
             }));
  all.append("consumers", objects(roster.consumers, arena, write_consumer));
  all.append("plugins", objects(roster.plugins, arena, write_plugin));
  return to_json(all.object());
}

std::vector<std::string> health_problems(const Roster& roster, Instant now) {
  std::vector<std::string> problems;
  const std::string fault = roster.disk.fault();
  if (!fault.empty()) problems.push_back(fmt::format("Nothing can be stored: {}.", fault));
  std::set<std::string> places_named;
  for (const Monitor* monitor : roster.monitors) {
    const Diagnosis verdict = monitor->verdict();
    if (verdict.status != Status::Stalled || !verdict.waiting) continue;
    if (places_named.insert(verdict.waiting->backlog.place).second) problems.push_back(verdict.reason);
  }
  for (const Wait& wait : find_waits(roster, now)) {
    if (!fault.empty() && wait.kind != Wait::Kind::Unread) continue;
    const bool is_stuck =
        wait.kind != Wait::Kind::Unread && now - std::max(wait.since, wait.last_left) > kLongestHealthyHold;
    if ((wait.failing || is_stuck) && places_named.insert(wait.place).second) {
      problems.push_back(fmt::format("{}, because {}.", wait.describe(now), wait.why));
    }
  }
  return problems;
}

void collect_status(const Roster& roster, Instant now, MetricWriter& out) {
  out.gauge(kHealthProblems, {}, static_cast<double>(health_problems(roster, now).size()));
  const std::vector<Wait> waits = find_waits(roster, now);
  // An output may have several senders.
  std::map<const Reporter*, Duration> oldest;
  for (const Station& station : roster.stations) oldest[&station.reporter] = {};
  for (const Wait& wait : waits) {
    Duration& age = oldest[&wait.station->reporter];
    age = std::max(age, wait.age(now));
  }
  for (const auto& [plugin, age] : oldest) out.gauge(kOldestWaiting, plugin->labels(), to_seconds(age));
}

}  // namespace lagline
