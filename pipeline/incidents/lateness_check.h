#pragma once

#include "pipeline/flow/lateness.h"
#include "pipeline/flow/task_stats.h"
#include "pipeline/incidents/incident_log.h"

namespace lagline {

/// Judges how long records took from their event until this daemon read them, for a source or for one sender.
class LatenessCheck {
 public:
  struct Context {
    IncidentLog& log;
    const Downtime& downtime;
    const PathSettings& settings;
    Instant started;
    Instant resumed;  // the latest of the start, the end of a freeze, and a step of the clock
  };
  struct Subject {
    IncidentKey key;
    std::string name;
    const TaskStats& source;
    bool is_a_sender = false;
  };

  void add(const Lateness& lateness) { tally_.merge(lateness); }
  [[nodiscard]] bool has_work() const { return tally_.count > 0 || ends_by_itself_; }

  /// The trouble that was last found, also if a latency report has the incident for it.
  [[nodiscard]] const Finding* trouble() const { return trouble_.get(); }

  /// Call it at the end of each window.
  void judge(const Subject& subject, const Context& context);
  /// Likewise, for a hop on which a delay may be by design: only this daemon's own downtime counts.
  void judge_downtime(const Context& context);

 private:
  void judge_late(const Subject& subject, const Context& context);
  void report(const Subject& subject, const Context& context, Finding finding);
  [[nodiscard]] bool report_if_downtime(const Context& context) const;
  [[nodiscard]] std::string describe_late() const;

  Lateness tally_;
  std::unique_ptr<Finding> trouble_;
  bool ends_by_itself_ = false;  // the open incident is about a backlog, which is gone once no late record comes
};

/// If so, the report's groups get the incidents for late or undated records, so that one fault opens no second one.
bool feeds_a_report(const TaskStats& source, const PathSettings& settings);

/// The scope of an output's incidents.
inline std::string output_scope(std::string_view id) { return fmt::format("output/{}", id); }

}  // namespace lagline
