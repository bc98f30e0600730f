#include "pipeline/status/snapshot.h"

#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/latency/monitor.h"
#include "pipeline/status/path_monitor.h"
#include "pipeline/storage/disk_budget.h"

namespace lagline {
namespace {

constexpr Metric kHealthProblems{"lagline_health_problems",
                                 "How many things keep records from moving; 0 when healthy."};
constexpr Metric kOldestWaiting{"lagline_oldest_waiting_age_seconds",
                                "Age of the oldest record that waits for this source or in this output's buffer."};
constexpr Metric kDiskUsed{"lagline_disk_used_bytes", "The size of all that is stored under root_dir."};
constexpr Metric kDiskReclaimable{"lagline_disk_reclaimable_bytes", "The part of it that every consumer has read."};
constexpr Metric kDiskLimit{"lagline_disk_limit_bytes", "The disk_limit, or what stands in for it."};

/// A source that is held up for longer than this is not just waiting its turn.
constexpr Duration kLongestHealthyHold = std::chrono::seconds(10);
/// A consumer takes about a second to commit what it has read, which then makes room.
constexpr Duration kLongestWaitForRoom = std::chrono::seconds(3);
constexpr size_t kMaxShards = 256;

Value millis(Duration span) { return Value::integer(to_millis(span)); }

void write_consumer(const Consumer* consumer, Record& out) {
  std::vector<ShardLag> shards = consumer->lag_by_shard();
  out.set_text("stream", consumer->stream().name());
  out.set_text("consumer", consumer->name());
  out.append("unread", Value::count(consumer->unread()));
  out.append("lag_ms",
             millis(shards.empty() ? Duration::zero() : std::ranges::max(shards, {}, &ShardLag::behind).behind));
  if (shards.size() > kMaxShards) {
    std::ranges::stable_sort(shards, std::greater(), &ShardLag::behind);
    shards.resize(kMaxShards);
  }
  out.append("shards", array_of_objects(shards, out.arena(), [](const ShardLag& lag, Record& shard) {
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

Value describe_disk(const DiskBudget::Usage& usage, Arena& arena) {
  Record disk(arena, {});
  disk.append("used_bytes", Value::count(usage.used));
  disk.append("reclaimable_bytes", Value::count(usage.reclaimable));
  disk.append("limit_bytes", Value::count(usage.limit));
  disk.append("time_to_full_ms", usage.time_to_full ? millis(*usage.time_to_full) : Value());
  return disk.object();
}

}  // namespace

std::string status_json(const ComponentRegistry& components, Instant now) {
  Arena arena;
  Record all(arena, {});
  all.set_text("now", to_iso8601(now));
  all.set_text("started", to_iso8601(components.started));
  components.path_monitor->write_to(all, now);
  all.append("problems", array_of_texts(health_problems(components, now), arena));
  all.append("notes", array_of_texts(components.unconfigured_streams, arena));
  all.append("disk", describe_disk(components.disk_budget->usage(), arena));
  all.append("monitors", array_of_objects(components.monitors, arena,
                                          [](const Monitor* monitor, Record& out) { monitor->write_to(out); }));
  all.append("waiting", array_of_objects(find_waits(components, now), arena, [&](const Wait& wait, Record& out) {
               out.set_text("plugin_id", wait.stats->reporter.id());
               write_backlog(wait, wait.age(now), out);
               out.append("why", wait.why.empty() ? Value() : Value::text(arena.copy(wait.why)));
             }));
  all.append("consumers", array_of_objects(components.consumers, arena, write_consumer));
  all.append("plugins", array_of_objects(components.plugins, arena, write_plugin));
  return to_json(all.object());
}

std::vector<std::string> health_problems(const ComponentRegistry& components, Instant now) {
  std::vector<std::string> problems = components.stranded_records.sentences();
  if (const DiskBudget::Usage usage = components.disk_budget->usage(); usage.full_for > kLongestWaitForRoom) {
    problems.push_back(usage.describe_full());
  }
  const std::string fault = components.disk.fault();
  if (!fault.empty()) problems.push_back(fmt::format("Nothing can be stored: {}.", fault));
  std::set<std::string> places_named;
  for (const Monitor* monitor : components.monitors) {
    const Diagnosis verdict = monitor->verdict();
    if (verdict.status != Status::Stalled || !verdict.waiting) continue;
    if (places_named.insert(verdict.waiting->backlog.place).second) problems.push_back(verdict.reason);
  }
  for (const Wait& wait : find_waits(components, now)) {
    if (!fault.empty() && wait.kind != Wait::Kind::Unread) continue;
    const bool is_stuck =
        wait.kind != Wait::Kind::Unread && now - std::max(wait.since, wait.last_left) > kLongestHealthyHold;
    if ((wait.failing || is_stuck) && places_named.insert(wait.place).second) {
      problems.push_back(fmt::format("{}, because {}.", wait.describe(now), wait.why));
    }
  }
  // A send that hangs has not failed yet.
  for (const Route& route : components.routes) {
    const std::string& id = route.output->id();
    const std::optional<Finding> open = components.path_monitor->incidents().find_open({output_scope(id)});
    const bool has_buffer = components.buffer_of(*route.output) != nullptr;
    if (open && open->status == Status::Stalled && has_buffer && !places_named.contains("buffer of " + id)) {
      problems.push_back(open->reason);
    }
  }
  return problems;
}

void collect_status(const ComponentRegistry& components, Instant now, MetricWriter& out) {
  components.path_monitor->collect(out);
  out.gauge(kHealthProblems, {}, static_cast<double>(health_problems(components, now).size()));
  const DiskBudget::Usage usage = components.disk_budget->usage();
  out.gauge(kDiskUsed, {}, static_cast<double>(usage.used));
  out.gauge(kDiskReclaimable, {}, static_cast<double>(usage.reclaimable));
  out.gauge(kDiskLimit, {}, static_cast<double>(usage.limit));
  const std::vector<Wait> waits = find_waits(components, now);
  // An output may have several senders.
  std::map<const Reporter*, Duration> oldest;
  for (const TaskStats& stats : components.task_stats) oldest[&stats.reporter] = {};
  for (const Wait& wait : waits) {
    Duration& age = oldest[&wait.stats->reporter];
    age = std::max(age, wait.age(now));
  }
  for (const auto& [plugin, age] : oldest) out.gauge(kOldestWaiting, plugin->labels(), to_seconds(age));
}

}  // namespace lagline
