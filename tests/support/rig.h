#pragma once

#include <memory>
#include <string>

#include "pipeline/storage/disk.h"
#include "tests/support/basics.h"

namespace lagline {
class ComponentRegistry;
}

namespace lagline::test {

inline const std::string kFeed = R"(
  <source>
    @type feed
  </source>
)";

/// A whole pipeline, run step by step on the test's thread and clock.
///
/// In its config, $DIR is the rig's folder, and root_dir is set unless there is a <system>. Two more plugins exist:
/// the source `feed` emits what feed() is given, and the output `capture` keeps records for take_records().
class Rig {
 public:
  Rig();
  ~Rig();

  /// Checks a config and returns its errors, or "no error".
  std::string errors_in(std::string_view config);

  /// Loads the config and starts it, on whatever state an earlier start left. Throws Error.
  void start(std::string_view config);
  /// Does all the work that there is to do now, and checks the record counters.
  void settle();
  /// Moves the clock on, and settles.
  void pass(Duration time);
  /// Stops cleanly, as on TERM.
  void stop();
  /// Goes over to another config, as on HUP.
  void reload(std::string_view config);
  /// As on USR1.
  void flush();
  /// Stops as kill -9 would: nothing more is saved.
  void crash();
  /// Starts the config and runs it as --once does, with real threads.
  void run_once(std::string_view config);

  /// Has the `feed` source emit these JSON objects as one batch, at the clock's time, and settles.
  void feed(std::string_view tag, const Lines& records, std::function<void()> on_commit = {});

  /// What reached `capture` since the last call, each as its JSON.
  Lines take_records();
  /// The same, each as "time tag JSON".
  Lines take_events();
  /// What went to standard output since the last call.
  std::string take_printed();
  /// The daemon's log since the last call, with $DIR for the rig's folder.
  std::string take_log() const;

  ComponentRegistry& components();
  /// What `lagline status --json` would print.
  std::string status();
  std::string metrics();
  /// The sum of the samples whose line in metrics() holds every one of `parts`.
  double metric(const Lines& parts);

  TempDir dir;
  ManualClock clock;
  Disk* disk = &system_disk();
  /// Runs before each write to standard output. It may call pass(), and then the source that writes is blocked
  /// meanwhile while the others go on.
  std::function<void()> while_printing;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lagline::test
