#include "pipeline/sql/sql_query.h"

#include <algorithm>

#include "formats/text.h"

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

void SqlQuery::compile() {
  program_.emplace(application_, clock_.now(), settings_.state_limit);
  program_->on_failure = [this](const FailedRow& row) { report(row); };
  program_->sequence_number = [this](uint64_t /*index*/) { return stream_.sequence_number_of(*record_); };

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
  // A record is dropped once, however many pumps it fails in, and a window's row is no record.
  if (record_ == nullptr || std::exchange(record_has_failed_, true)) return reporter_.count_event(reason, 1, explain);
  reporter_.count_dropped(reason, 1, explain);
  ++outbox_->dropped_records;
}

void SqlQuery::process(std::span<const StreamRecord> records, Instant /*now*/, Outbox& out) {
  outbox_ = &out;
  for (const StreamRecord& record : records) {
    record_ = &record;
    record_has_failed_ = false;
    program_->push(
        {record.data, epoch_millis(record.arrival), record.shard, record.partition_key, record.index, record.packed});
  }
  record_ = nullptr;
}

void SqlQuery::advance(Instant now, Outbox& out) {
  outbox_ = &out;
  program_->advance(epoch_millis(now));
}

void SqlQuery::finish(Outbox& out) {
  outbox_ = &out;
  program_->finish();
  compile();
}

std::optional<Instant> SqlQuery::next_deadline() const { return instant_if_any(program_->next_deadline()); }
std::optional<Instant> SqlQuery::oldest_open() const { return instant_if_any(program_->oldest_open()); }

}  // namespace lagline::sql
