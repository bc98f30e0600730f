#include "pipeline/status/drop_check.h"

#include "formats/text.h"

namespace lagline {
namespace {

constexpr double kDecayPerWindow = 0.95;

/// A port scanner or a health check causes these, and loses no record by it.
bool may_be_no_record(std::string_view reason) { return reason == "bad_message" || reason == "incomplete_message"; }

std::string advice_for(const Reporter& plugin, std::string_view reason) {
  if (reason != "unrecoverable" && reason != "retry_limit") return {};
  return fmt::format(" lagline replay {} sends again what is set aside.", printable(plugin.id()));
}

}  // namespace

void DropCheck::end_window(IncidentLog& log, const PathSettings& settings, Instant now) {
  Reporter::Counts counts = plugin_.counts();
  uint64_t records = counts.out - before_.out;
  uint64_t drops = 0;
  std::pair<uint64_t, std::string> commonest;
  for (const auto& [reason, total] : counts.dropped) {
    const uint64_t count = total - before_.dropped[reason];
    if (may_be_no_record(reason) && count < 3) continue;
    records += count;
    if (reason == "filtered_out" || reason == "rolled_back") continue;
    drops += count;
    commonest = std::max(commonest, {count, reason});
  }
  const bool was_reset = counts.events["offset_reset"] > before_.events["offset_reset"];
  before_ = std::move(counts);
  recent_records_ = recent_records_ * kDecayPerWindow + static_cast<double>(records);
  recent_drops_ = recent_drops_ * kDecayPerWindow + static_cast<double>(drops);

  const IncidentKey key{scope_of(plugin_)};
  if (drops * 100 > records && recent_drops_ * 100 > recent_records_) {
    records_since_report_ = 0;
    last_report_ = now;
    return log.report(
        key, {.status = Status::Dropping,
              .subject = plugin_.id(),
              .cause = commonest.second,
              .reason = fmt::format(
                  "{} {} has dropped or set aside {} of its last {} records as {}. The log of {} has examples.{}",
                  plugin_.category() == "input" ? "Source" : "Plugin", printable(plugin_.id()), drops, records,
                  commonest.second, printable(settings.node_name), advice_for(plugin_, commonest.second)),
              .since = now - settings.window(),
              .extent = static_cast<double>(drops) / static_cast<double>(records)});
  }
  // However few records are known to be lost by it.
  if (was_reset) {
    records_since_report_ = 0;
    last_report_ = now;
    return log.report(key,
                      {.status = Status::Dropping,
                       .subject = plugin_.id(),
                       .cause = "offset_reset",
                       .reason = fmt::format("Source {} has lost its place in a Kafka partition, and goes on from the "
                                             "oldest record. The log of {} has the offsets.",
                                             printable(plugin_.id()), printable(settings.node_name)),
                       .since = now - settings.window()});
  }
  records_since_report_ += records;
  const bool has_lasted = records_since_report_ > 0 && std::chrono::abs(now - last_report_) >= settings.late_after;
  if (records_since_report_ >= 100 || has_lasted) log.resolve(key);
}

}  // namespace lagline
