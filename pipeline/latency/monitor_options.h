#pragma once

#include "pipeline/latency/report_options.h"

namespace lagline {

/// The options of a latency source.
struct MonitorOptions {
  std::string tag;
  ReportOptions report;
  Duration forget_after;
  std::optional<Duration> expect_every;
  std::vector<std::string> ignore_waiting_in;

  static void describe(Schema<MonitorOptions>& s);
  void configure(const Setup& setup);
};

}  // namespace lagline
