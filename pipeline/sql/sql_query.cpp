#include "pipeline/sql/sql_query.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/context/json_repairs.h"

namespace lagline::sql {
namespace {

std::optional<Instant> instant_if_any(std::optional<int64_t> millis) {
  return millis ? std::optional(nearest_instant(*millis)) : std::nullopt;
}

}  // namespace

SqlQuery::SqlQuery(Application application, Settings settings, const Stream& stream, const Clock& clock,
                   Reporter& reporter)
    : application_(std::move(application)),
      settings_(std::move(settings)),
      stream_(stream),
      clock_(clock),
      reporter_(reporter) {
  compile();
}

void SqlQuery::compile_into(std::optional<Program>& program) {
  program.emplace(application_, clock_.now(), settings_.state_limit);
  program->sequence_number = [this](uint64_t /*index*/) { return stream_.sequence_number_of(*record_); };
}

void SqlQuery::compile() {
  compile_into(program_);
  program_->start_recording();
  program_->on_failure = [this](const FailedRow& row) { report(row); };
  program_->on_json_repairs = [this](size_t repairs) { count_json_repairs(reporter_, repairs); };

  std::vector<ast::Name> outputs = settings_.outputs.empty() ? program_->usual_outputs() : settings_.outputs;
  outputs.push_back({std::string(kErrorStream)});
  tags_.clear();
  for (const ast::Name& output : outputs) {
    const std::string tag = settings_.tag + '.' + output.text;
    if (std::ranges::find(tags_, tag) != tags_.end()) continue;
    tags_.push_back(tag);
    program_->subscribe(
        output, [this, tag](int64_t time) -> Record& { return outbox_->batch_for(tag).add(nearest_instant(time)); });
  }
}

void SqlQuery::report(const FailedRow& row) {
  std::string reason = ascii_lower(row.error.name);
  std::ranges::replace(reason, ' ', '_');
  const auto explain = [&] {
    const std::string place = record_ == nullptr ? ""
                                                 : fmt::format(" ({}, sequence number {})", shard_id(record_->shard),
                                                               stream_.sequence_number_of(*record_));
    return fmt::format("a row went to error_stream{}: {}{}",
                       row.pump.empty() ? "" : " from the pump " + spell(row.pump), row.error.message, place);
  };
  // A record counts as dropped once, even if it fails in several pumps. A window's result row is not a record.
  if (record_ == nullptr || std::exchange(record_has_failed_, true)) return reporter_.count_event(reason, 1, explain);
  reporter_.count_dropped(reason, 1, explain);
  ++outbox_->dropped_records;
}

void SqlQuery::process(std::span<const StreamRecord> records, Instant /*now*/, Outbox& out) {
  outbox_ = &out;
  for (const StreamRecord& record : records) {
    record_ = &record;
    record_has_failed_ = false;
    const int64_t arrival = epoch_millis(record.arrival);
    // Only an embedded stream numbers its records across shards.
    const uint64_t order = record.sequence.empty() ? record.index : arrival;
    running().push({record.data, arrival, record.shard, record.partition_key, record.index, record.block, order});
  }
  record_ = nullptr;
}

void SqlQuery::advance(Instant now, Outbox& out) {
  outbox_ = &out;
  running().advance(epoch_millis(now));
  running().forget_recorded_rows();
}

void SqlQuery::rewind(Instant from, Instant to, Outbox& out) {
  outbox_ = &out;
  program_->advance(epoch_millis(from));
  program_->rewind(epoch_millis(from), epoch_millis(to));
}

void SqlQuery::finish(Outbox& out) {
  outbox_ = &out;
  program_->finish();
  compile();
}

std::optional<Instant> SqlQuery::next_deadline() const { return instant_if_any(program_->next_deadline()); }
std::optional<Instant> SqlQuery::oldest_open() const { return instant_if_any(program_->oldest_open()); }

std::optional<Duration> SqlQuery::shortest_window() const {
  const std::optional<Instant> after_epoch = instant_if_any(program_->shortest_window());
  return after_epoch ? std::optional(after_epoch->time_since_epoch()) : std::nullopt;
}

Query::History SqlQuery::history() const {
  const Program::History in_millis = program_->history();
  History history;
  if (in_millis.since != kEndOfTime) history.since = nearest_instant(in_millis.since);
  for (const int64_t start : in_millis.window_starts) history.window_starts.push_back(nearest_instant(start));
  return history;
}

std::optional<Instant> SqlQuery::restore(const Saved& saved) {
  if (!saved.is_version_1) {
    program_->restore(saved_.emplace(saved_bytes_ = saved.state, saved.progress));
  } else if (program_->restore_version_1(ByteReader(saved.state))) {
    return std::nullopt;
  }
  rebuild_.emplace(*program_, saved_ ? &*saved_ : nullptr);
  const std::optional<int64_t> since = rebuild_->history_since();
  for (const std::string_view name : rebuild_->changed_pumps()) {
    reporter_.log(LogLevel::Info, "the pump {} has changed; its open windows are rebuilt from the stream", spell(name));
  }
  if (since) {
    compile_into(scratch_);
    rebuild_->prepare(*scratch_);
  } else {
    rebuild_->begin_replay();
  }
  return instant_if_any(since);
}

void SqlQuery::end_rebuild() {
  rebuild_->take_state_of(*scratch_);
  scratch_.reset();
  rebuild_->begin_replay();
}

void SqlQuery::resume(Instant now, Outbox& out) {
  Outbox emitted_before;
  outbox_ = &emitted_before;
  for (Pump* pump : program_->pumps_upstream_first()) pump->sink->end_playback();
  outbox_ = &out;
  if (program_->has_started()) advance(now, out);
  if (rebuild_) rebuild_->finish();
  rebuild_.reset();
  saved_.reset();
  std::string().swap(saved_bytes_);
}

}  // namespace lagline::sql
