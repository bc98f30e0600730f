#include "pipeline/cases/case_runner.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/cases/case_emitter.h"
#include "pipeline/plugin/testable.h"

namespace lagline {
namespace {

class StoppedClock final : public Clock {
 public:
  explicit StoppedClock(Instant time) : time_(time) {}

  [[nodiscard]] Instant now() const override { return time_; }
  [[nodiscard]] Duration uptime() const override { return Duration::zero(); }

 private:
  Instant time_;
};

class Collector final : public Output {
 public:
  explicit Collector(std::vector<CaseResult::OutputRecord>& records) : records_(records) {}

  void write(Batch& batch, Transaction& /*transaction*/) const override {
    for (const Record& record : batch.records) {
      records_.push_back({batch.tag, record.time, record.time_is_estimated, to_json(record.object())});
    }
  }

 private:
  std::vector<CaseResult::OutputRecord>& records_;
};

class CaseRun {
 public:
  CaseRun(const TestCase& test, const Config& config, const Host& host)
      : test_(test),
        clock_(test.now.value_or(host.clock.now())),
        topology_(config, {clock_, host.disk, host.write_output, host.handover}) {}

  CaseResult run() {
    replace_destinations();
    answer_lookups();
    const Topology::Input* input = find_input();
    Reporter& source = input != nullptr ? *input->reporter : no_source_;
    CaseEmitter emitter(input != nullptr ? *input->router : topology_.list_named(""), source,
                        input != nullptr ? input->joiner : std::nullopt, clock_.now());
    located_at(test_.at, [&] { test_.lines.empty() ? emit_records(input, emitter) : emit_lines(*input, emitter); });
    emitter.release_groups();

    for (const Reporter& plugin : topology_.components().plugins) count_drops(plugin);
    count_drops(no_source_);
    for (const auto& [plugin, filter] : unanswered_) {
      if (plugin->records_in() == 0) continue;
      result_.notes.push_back(fmt::format("{} {}", printable(plugin->id()), filter->without_answer()));
    }
    return std::move(result_);
  }

 private:
  void replace_destinations() {
    for (OutputHandle& handle : topology_.output_handles()) {
      if (std::ranges::count(topology_.components().routes, &handle.reporter(), &Route::output) == 0) continue;
      replaced_.push_back(handle.exchange_output(std::make_unique<Collector>(result_.outputs[handle.reporter().id()])));
    }
  }

  void answer_lookups() {
    for (const Router* list : topology_.lists()) {
      for (const Router::Rule& rule : list->rules()) {
        if (const auto* filter = dynamic_cast<const LookupFilter*>(rule.filter.get())) {
          unanswered_[rule.reporter] = filter;
        }
      }
    }
    std::vector<std::string_view> ids;
    for (const auto& each : unanswered_) ids.emplace_back(each.first->id());
    for (const YamlNode::Entry& lookup : test_.lookups) {
      const std::string& id = lookup.key->text;
      const auto found = std::ranges::find_if(unanswered_, [&](const auto& each) { return each.first->id() == id; });
      if (found == unanswered_.end()) {
        fail_at(lookup.key->at, "no filter {} looks anything up{}", printable(id), suggestion(id, ids));
      }
      found->second->assume_answer(value_of(*lookup.value, arena_));
      unanswered_.erase(found);
    }
  }

  /// Null for records that start at the top level.
  [[nodiscard]] const Topology::Input* find_input() const {
    std::vector<std::string_view> ids;
    const Topology::Input* last = nullptr;
    for (const Topology::Input& input : topology_.inputs()) {
      const bool fits = test_.lines.empty() || dynamic_cast<SampleReader*>(input.source) != nullptr;
      if (test_.source && test_.source->text == input.reporter->id()) {
        if (fits) return &input;
        fail_at(test_.source->at, "only tail, tcp, udp and syslog take lines in a test; give this source records");
      }
      if (!fits) continue;
      ids.emplace_back(input.reporter->id());
      last = &input;
    }
    if (!test_.source && ids.size() == 1) return last;
    if (!test_.source && test_.lines.empty()) return nullptr;
    const std::string choices = printable(join(ids, ", "), 2000);
    if (test_.source) {
      fail_at(test_.source->at, "there is no source {}{}", printable(test_.source->text),
              ids.empty() ? "" : "; give one of " + choices);
    }
    if (ids.empty()) fail_at(test_.at, "the config has no tail, tcp, udp or syslog source to take lines; give records");
    fail_at(test_.at, "the case needs a source, one of {}", choices);
  }

  void emit_lines(const Topology::Input& input, Emitter& emitter) const {
    dynamic_cast<SampleReader&>(*input.source).read_sample({test_.lines, test_.path}, emitter);
  }

  void emit_records(const Topology::Input* input, Emitter& emitter) const {
    const std::vector<std::string> tags = input != nullptr ? input->source->tags() : std::vector<std::string>();
    const bool has_one_tag = std::set(tags.begin(), tags.end()).size() == 1 && tags[0].find('*') == std::string::npos;
    if (!test_.tag && !has_one_tag) fail("the case needs a tag for its records");
    Batch batch(test_.tag ? *test_.tag : tags[0]);
    for (const YamlNode::Pointer& node : test_.records) {
      batch.add(clock_.now(), value_of(*node, batch.arena())).time_is_estimated = true;
    }
    emitter.emit(std::move(batch));
  }

  void count_drops(const Reporter& plugin) {
    Reporter::Counts counts = plugin.counts();
    // The daemon counts these as events where the records are counted already, as after they were joined.
    for (const char* reason : {"no_match", "routing_loop"}) {
      if (counts.events.contains(reason)) counts.dropped[reason] += counts.events[reason];
    }
    for (const auto& [reason, count] : counts.dropped) {
      CaseResult::Drops& drops = result_.drops[reason];
      drops.count += count;
      drops.plugins += (drops.plugins.empty() ? "" : " and ") + printable(plugin.id());
    }
  }

  const TestCase& test_;
  const StoppedClock clock_;
  Arena arena_;
  CaseResult result_;
  Topology topology_;
  std::vector<std::unique_ptr<Output>> replaced_;
  std::map<const Reporter*, const LookupFilter*> unanswered_;
  Reporter no_source_{"records", "input", "test", clock_};
};

}  // namespace

CaseResult run_case(const TestCase& test, const Config& config, const Host& host,
                    const std::function<void()>& on_loaded) {
  CaseRun run(test, config, host);
  on_loaded();
  return run.run();
}

}  // namespace lagline
