#include "pipeline/stream/consumer.h"

#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/storage/store.h"
#include "pipeline/stream/broadcast.h"
#include "pipeline/stream/raw_records.h"

namespace lagline {
namespace {

constexpr size_t kBytesPerStep = 128 << 10;

constexpr Metric kLag{"lagline_consumer_lag_seconds", "Age of the oldest record that a consumer has not read."};

std::optional<Instant> parse_start(std::string_view text) {
  if (equal_ignoring_case(text, "trim_horizon")) return Instant::min();
  if (equal_ignoring_case(text, "now")) return std::nullopt;
  if (const Result<Moment> time = read_any_time(Value::text(text), {TimeZone::local()}); time && time->instant()) {
    return *time->instant();
  }
  fail("start_from: \"{}\" is not trim_horizon, now, or a time like 2024-03-05T10:00:00Z", printable(text));
}

/// Text that distinguishes the queries on one stream: a line of options, followed by `definition`.
std::string what_it_computes(const Section& source, std::string_view definition) {
  std::string text;
  for (const std::string_view option : {"files", "application", "group_by"}) {
    if (const Parameter* written = source.find(option)) text += fmt::format("{} {};", option, written->value);
  }
  return fmt::format("{}\n{}", text, definition);
}

/// The SQL may have been edited or its file renamed, but not both.
bool computes_the_same(std::string_view a, std::string_view b) {
  const size_t in_a = a.rfind('\n');
  const size_t in_b = b.rfind('\n');
  return a.substr(0, in_a) == b.substr(0, in_b) || (in_a + 1 < a.size() && a.substr(in_a) == b.substr(in_b));
}

/// The length of their common start and end, up to 99.
int common_length(std::string_view a, std::string_view b) {
  const auto start = std::ranges::mismatch(a, b).in1 - a.begin();
  const auto end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  return static_cast<int>(std::min<ptrdiff_t>(start + end, 99));
}

int similarity_of_consumers(const StateOwner& before, const StateOwner& now) {
  constexpr int kCertain = 1000;
  if (!came_after(before, now)) return 0;
  if (!before.is_known()) {
    if (before.name == now.name_without_id) return kCertain;
    // Format version 1 saved only the name, so a match is guessed only in the first run after the upgrade.
    return now.last_run == 1 && !now.has_id() && before.name.starts_with(now.type + ':') ? 1 : 0;
  }
  // Changing the @id is how a user asks for a fresh start.
  if (before.type != now.type || (before.has_id() && now.has_id())) return 0;
  // A renamed consumer with a different start is a new consumer. So is one with both a new tag and new SQL.
  if (before.scope != now.scope) return 0;
  if (before.name_without_id == now.name_without_id) return kCertain;
  const bool is_the_same = computes_the_same(before.target, now.target);
  if (before.last_run + 1 != now.first_run || (!is_the_same && now.type == "stream_sql")) return 0;
  return (is_the_same ? 500 : 1) + 2 * common_length(before.pattern, now.pattern) +
         (before.ordinal == now.ordinal ? 1 : 0);
}

}  // namespace

void Consumer::assign_positions(Store& store, const Stream& stream, std::span<Consumer* const> consumers) {
  StateSpace space{key_prefix(stream.identity()), {}, similarity_of_consumers};
  for (const auto& each : store.get_all(space.name)) space.stored.push_back(each.first);
  std::vector<StateClaim*> claims;
  for (Consumer* consumer : consumers) {
    if (consumer->stream_ != &stream) continue;
    StateClaim& claim = consumer->claim_;
    // Other daemons identify a consumer group by its @id.
    if (stream.resuming() == Stream::Resuming::ByGroup && claim.owner.has_id()) {
      claim.stored_as = claim.owner.name;
      std::erase(space.stored, claim.stored_as);
    } else {
      claims.push_back(&claim);
    }
  }

  Transaction changes;
  const StateAssignment assignment = assign_state(store, space, claims, changes);
  if (store.access() == Store::Access::Exclusive) store.submit(std::move(changes));
  for (const StateAssignment::Inherited& each : assignment.inherited) {
    each.claimant->plugin->log(LogLevel::Info, "carrying on from the consumer {}", printable(each.from));
  }
  for (const StateAssignment::Unclaimed& each : assignment.unclaimed) {
    for (const StateClaim* claim : each.candidates) {
      claim->plugin->log(
          LogLevel::Warn,
          "it is not clear whether this was the consumer {0}, so it starts as a new one; with @id {0} it "
          "would carry on",
          printable(each.owner.name));
    }
  }
}

void Consumer::describe(Schema<Consumer>& s) {
  s.option("stream", &Consumer::stream_name_).required().help("The name of the <stream> to read.");
  s.option("start_from", &Consumer::start_from_)
      .defaults_to("trim_horizon")
      .help(
          "Where the first run starts: trim_horizon (the oldest record), now, or an arrival time. "
          "Later runs resume where the last one stopped.");
}

void Consumer::configure_as(const Setup& setup, std::string_view identity, std::string_view definition) {
  stream_ = &setup.stream();
  start_ = located_at(setup.where("start_from"), [&] { return parse_start(start_from_); });
  claim_ = {{.name = setup.state_name(identity, "stream " + stream_name_),
             .name_without_id = setup.state_name_without_id(identity),
             .type = setup.reporter().type(),
             .scope = start_ ? std::to_string(epoch_nanos(*start_)) : "now",
             .pattern = std::string(identity),
             .target = what_it_computes(setup.section(), definition)},
            &setup.reporter()};
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  setup.components().consumers.push_back(this);
  setup.metrics().add([this](MetricWriter& out) {
    for (const auto& [shard, behind] : lag_by_shard()) {
      out.gauge(kLag, {{"stream", stream_name_}, {"shard", shard_id(shard)}, {"consumer", name()}}, to_seconds(behind));
    }
  });
}

void Consumer::open(std::optional<std::string> position, FieldSelection fields, const Emitter& emitter) {
  // If its position was lost, "now" would skip what it had not read.
  const Instant start = start_.value_or(emitter.store().has_lost_entries() ? Instant::min() : Instant::max());
  reader_ = stream_->open_reader({claim_.stored_as, std::move(position), start, std::move(fields), &emitter.waker(),
                                  reporter_, measures_hops_, is_transactional_});
}

std::unique_ptr<Broadcast> Consumer::open_broadcast(const Emitter& emitter) const {
  return stream_->open_broadcast({.consumer = claim_.stored_as, .waker = &emitter.waker(), .reporter = reporter_});
}

bool Consumer::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  const bool any = reader_->read(arena, records);
  deaggregate(records, before);
  if (any) last_read_ = clock_->now();
  return any;
}

void Consumer::read_step(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t limit = arena.bytes_held() + kBytesPerStep;
  while (arena.bytes_held() < limit && read(arena, records)) {
  }
}

void Consumer::acknowledge(std::string position, Transaction& transaction) {
  transaction.after_commit([this, position = std::move(position)] { reader_->acknowledge(position); });
}

Duration Consumer::lag() const {
  Duration worst{0};
  for (const ShardLag& shard : lag_by_shard()) worst = std::max(worst, shard.behind);
  return worst;
}

std::optional<Backlog> Consumer::backlog(Instant now) const {
  std::optional<Backlog> waiting =
      backlog_of(*reader_, now, fmt::format("stream {} for consumer {}", stream_name_, printable(name())));
  if (waiting) waiting->last_left = last_read_;
  return waiting;
}

std::optional<Backlog> backlog_of(const StreamReader& reader, Instant now, const std::string& place) {
  const uint64_t unread = reader.unread();
  if (const std::optional<Backlog> fault = reader.fault()) {
    return Backlog{.place = place, .records = unread, .since = fault->since, .why = fault->why, .failing = true};
  }
  const std::vector<ShardLag> lags = unread > 0 ? reader.lag(now) : std::vector<ShardLag>();
  if (lags.empty()) return std::nullopt;
  const ShardLag worst = std::ranges::max(lags, {}, &ShardLag::behind);
  return Backlog{
      .place = fmt::format("{} ({})", place, shard_id(worst.shard)), .records = unread, .since = now - worst.behind};
}

}  // namespace lagline
