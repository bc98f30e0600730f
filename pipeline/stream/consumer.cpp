#include "pipeline/stream/consumer.h"

#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/plugin/roster.h"
#include "pipeline/storage/store.h"
#include "pipeline/stream/opaque.h"

namespace lagline {
namespace {

constexpr Metric kLag{"lagline_consumer_lag_seconds", "Age of the oldest record that a consumer has not read."};

std::optional<Instant> parse_start(std::string_view text) {
  if (equal_ignoring_case(text, "trim_horizon")) return Instant::min();
  if (equal_ignoring_case(text, "now")) return std::nullopt;
  if (const Result<Moment> time = read_any_time(Value::text(text), {TimeZone::local()}); time && time->instant()) {
    return *time->instant();
  }
  fail("start_from: \"{}\" is not trim_horizon, now, or a time like 2024-03-05T10:00:00Z", printable(text));
}

}  // namespace

void Consumer::describe(Schema<Consumer>& s) {
  s.option("stream", &Consumer::stream_name_).required().help("The name of the <stream> to read.");
  s.option("start_from", &Consumer::start_from_)
      .defaults_to("trim_horizon")
      .help(
          "Where the first run starts: trim_horizon (the oldest record), now, or an arrival time. "
          "Later runs resume where the last one stopped.");
}

void Consumer::configure_as(const Setup& setup, std::string_view identity) {
  stream_ = &setup.stream();
  name_ = setup.state_name(identity, "stream " + stream_name_);
  start_ = located_at(setup.where("start_from"), [&] { return parse_start(start_from_); });
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  setup.roster().consumers.push_back(this);
  setup.metrics().add([this](MetricWriter& out) {
    for (const auto& [shard, behind] : lag_by_shard()) {
      out.gauge(kLag, {{"stream", stream_name_}, {"shard", shard_id(shard)}, {"consumer", name_}}, to_seconds(behind));
    }
  });
}

void Consumer::open(std::optional<std::string> position, FieldSelection fields, const Emitter& emitter) {
  // If its position was lost, "now" would skip what it had not read.
  const Instant start = start_.value_or(emitter.store().has_lost_entries() ? Instant::min() : Instant::max());
  reader_ = stream_->open_reader(
      {name_, std::move(position), start, std::move(fields), &emitter.waker(), reporter_, measures_hops_});
}

bool Consumer::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  const bool any = reader_->read(arena, records);
  unpack_aggregates(records, before);
  if (any) last_read_ = clock_->now();
  return any;
}

void Consumer::acknowledge(std::string position, Transaction& transaction) {
  if (stream_->resuming() != Stream::Resuming::ByGroup) return;
  transaction.after_commit([this, position = std::move(position)] { reader_->acknowledge(position); });
}

Duration Consumer::lag() const {
  Duration worst{0};
  for (const ShardLag& shard : lag_by_shard()) worst = std::max(worst, shard.behind);
  return worst;
}

std::optional<Backlog> Consumer::backlog(Instant now) const {
  std::optional<Backlog> waiting =
      backlog_of(*reader_, now, fmt::format("stream {} for consumer {}", stream_name_, printable(name_)));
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
