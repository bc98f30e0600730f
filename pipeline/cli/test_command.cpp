#include "pipeline/cli/test_command.h"

#include <set>

#include "formats/text.h"
#include "pipeline/cases/case_runner.h"
#include "pipeline/cases/comparison.h"
#include "pipeline/cli/daemon_call.h"
#include "pipeline/engine/topology.h"
#include "pipeline/os/text_file.h"

namespace lagline {
namespace {

/// Keeps the log while it exists, since a case may well be about a line that causes a warning.
class KeptLog {
 public:
  KeptLog() {
    log_to([this](std::string_view line) { lines.emplace_back(line); });
  }
  KeptLog(const KeptLog&) = delete;
  ~KeptLog() { log_to(tell); }

  std::vector<std::string> lines;
};

/// Empty if the case passes.
std::string explain_failure(const TestCase& test, const CaseResult& result, const std::vector<std::string>& logged) {
  if (!test.has_expectation) {
    return fmt::format("  {}: the case expects nothing yet. If this is right, add it:\n{}", test.at.to_string(),
                       result.to_yaml());
  }
  std::string text;
  for (const std::string& difference : compare(test, result)) text += fmt::format("  {}\n", difference);
  if (text.empty()) return text;
  for (const std::string& line : logged) text += fmt::format("  {}\n", line);
  return text;
}

}  // namespace

int TestCommand::run(const Host& host) const {
  const Config config = load_config_file(config_path, host.clock, is_yaml);
  // For its errors and warnings, once.
  const Topology checked(config, host);
  std::vector<TestCase> cases;
  for (const std::string& file : files) {
    std::ranges::move(read_cases({file, read_text_file(file)}), std::back_inserter(cases));
  }

  size_t failures = 0;
  std::set<std::string> notes;
  for (const TestCase& test : cases) {
    KeptLog kept;
    const CaseResult result = run_case(test, config, host, [&] { kept.lines.clear(); });
    for (const std::string& note : result.notes) {
      if (notes.insert(note).second) tell("Note: " + note);
    }
    if (shows_results) {
      host.print(fmt::format("# {}\n{}", printable(test.name), result.to_yaml()));
      std::ranges::for_each(kept.lines, tell);
      continue;
    }
    const std::string failure = explain_failure(test, result, kept.lines);
    host.print(fmt::format("{:4}  {}\n{}", failure.empty() ? "ok" : "FAIL", printable(test.name), failure));
    failures += failure.empty() ? 0 : 1;
  }
  if (!shows_results) host.print(fmt::format("{} passed, {} failed.\n", cases.size() - failures, failures));
  return failures == 0 ? 0 : kCaseFailed;
}

}  // namespace lagline
