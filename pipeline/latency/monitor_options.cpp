#include "pipeline/latency/monitor_options.h"

#include "formats/text.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/stream/stream.h"

namespace lagline {

namespace {

/// An embedded stream keeps the records' trails, Kafka only their event times, and Kinesis neither.
std::vector<Stamp> stamps_kept_by(const Stream& stream) {
  std::vector<Stamp> stamps = Stamp::from_trails();
  if (stream.resuming() != Stream::Resuming::Exactly)
    stamps.resize(stream.resuming() == Stream::Resuming::ByGroup ? 1 : 0);
  return stamps;
}

}  // namespace

void MonitorOptions::describe(Schema<MonitorOptions>& s) {
  s.option("tag", &MonitorOptions::tag).defaults_to("latency").help("Tag of the report's records.");
  s.include(&MonitorOptions::report);
  s.option("forget_after", &MonitorOptions::forget_after)
      .defaults_to("10m")
      .help("How long a group that has gone silent still gets idle rows.");
  s.option("expect_every", &MonitorOptions::expect_every)
      .at_least("10ms")
      .help("A group that has had no record for longer is silent. It is then kept for the forget_after of <system>.");
  s.option("ignore_waiting_in", &MonitorOptions::ignore_waiting_in)
      .help(
          "Ids of sources and outputs that are meant to be behind, such as a slow archiver, and so raise no verdict.");
}

void MonitorOptions::configure(const Setup& setup) {
  report.check();
  for (const Stamp& stamp : report.stamps) {
    if (stamp.name == "stream" || stamp.name == "query")
      fail("the stamp {} is always there; choose another name", stamp.name);
  }
  if (report.stamps.empty()) report.stamps = stamps_kept_by(setup.stream());
  PathSettings& settings = setup.components().path_settings;
  if (!report.stamps.empty()) settings.reported_streams.insert(setup.stream().name());
  settings.meant_to_be_behind.insert(ignore_waiting_in.begin(), ignore_waiting_in.end());
  setup.once_loaded([ids = ignore_waiting_in, at = setup.where("ignore_waiting_in"), &components = setup.components()] {
    std::vector<std::string_view> known;
    for (const TaskStats& stats : components.task_stats) known.emplace_back(stats.reporter.id());
    for (const std::string& id : ids) {
      if (std::ranges::find(known, id) != known.end()) continue;
      fail_at(at, "no source or buffered output has the id {}{}", printable(id), suggestion(id, known));
    }
  });
}

}  // namespace lagline
