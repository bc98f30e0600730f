#include "pipeline/engine/engine.h"

#include <algorithm>

#include "pipeline/buffer/figures.h"

namespace lagline {
namespace {

constexpr Metric kMemoryInUse{"lagline_batch_memory_bytes", "Memory held by records that are not yet committed."};

size_t worker_count(const SystemOptions& system) {
  return system.threads.value_or(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
}

}  // namespace

Engine::Engine(Topology& topology)
    : topology_(topology),
      store_(topology.host().disk, topology.root_dir(), topology.host().clock, Store::Access::Exclusive,
             topology.system().disk_limit ? std::optional(topology.system().disk_limit->bytes) : std::nullopt),
      budget_(topology.system().memory_limit.bytes),
      path_reporter_("path_monitor", "system", "path_monitor", topology.host().clock),
      path_stats_(Role::Service, *topology.components().path_monitor, path_reporter_, topology.host().clock),
      workers_(worker_count(topology.system())),
      committer_(store_, topology.components().disk, topology.host().clock, stopping_) {
  ComponentRegistry& components = topology_.components();
  const Clock& clock = topology_.host().clock;
  components.started = clock.now();
  components.disk_budget = &store_.budget();
  components.standard_output->open(store_, stopping_);
  store_.keep_streams(true);
  topology_.look_for_fluentd_chunks();
  topology_.assign_state(store_);
  for (const auto& stream : topology_.streams()) {
    stream->open(store_);
    if (BoundedQueue* queue = stream->queue()) components.queues.push_back(queue);
  }
  components.catalog = &catalog_.emplace(store_, clock, topology_.streams());
  for (Catalog::Unconfigured& each : catalog_->describe_unconfigured()) {
    log(LogLevel::Warn, "{}", each.sentence);
    if (each.has_unread) {
      components.stranded_records.add(each.sentence);
    } else {
      components.unconfigured_streams.push_back(each.sentence);
    }
  }
  for (const OutputHandle& handle : topology_.output_handles()) handle.output().open(store_);
  components.path_monitor->open(store_);
  topology_.metrics().add([this](MetricWriter& out) {
    out.gauge(kMemoryInUse, {}, static_cast<double>(budget_.used()));
    committer_.reporter().collect(out);
  });

  // Under settle() the services have no threads, so they must run while a source waits for them.
  const auto while_waiting = [this] {
    if (settling_.empty()) return;
    for (ServiceRunner& service : services_) poll_until_idle(service);
  };
  const SourceRunner::Shared shared{components, clock, store_, committer_, budget_, workers_, stopping_, while_waiting};
  for (const Topology::Input& input : topology_.inputs()) runners_.push_back(&sources_.emplace_back(input, shared));
  for (const Topology::Background& each : topology_.services()) {
    runners_.push_back(&services_.emplace_back(*each.service, *each.stats, committer_, stopping_));
  }
  runners_.push_back(&services_.emplace_back(*components.path_monitor, path_stats_, committer_, stopping_));
  restore_held_groups();
  start_tasks();
  for (SourceRunner& source : sources_) source.enforce_limits();
  store_.keep_streams(topology_.system().without_source);
  committer_.expire();
}

/// The groups of a source that has left the config go to the first source, where they time out.
void Engine::restore_held_groups() {
  if (sources_.empty()) return;
  for (const auto& saved : store_.get_all(OrderedStage::kKeyPrefix)) {
    const auto own = std::ranges::find_if(sources_, [&](const SourceRunner& source) {
      return source.stats.reporter.id() == OrderedStage::source_of(saved.first);
    });
    (own != sources_.end() ? *own : sources_.front())
        .ordered_stage()
        .restore(saved.first, saved.second, std::bind_front(&Topology::list_named, &topology_));
  }
}

void Engine::start_tasks() {
  // Services and consumers start first, so that a consumer that starts from "now" misses nothing of this run.
  auto runner = runners_.rbegin();
  try {
    for (; runner != runners_.rend(); ++runner) {
      (*runner)->start();
      (*runner)->flush();
    }
    for (ServiceRunner& each : services_) each.service.complete_start();
    if (!topology_.system().without_source) store_.mark_entries_restored();
    // If the disk is full, running is what empties it.
    committer_.try_commit();
  } catch (const Error&) {
    // Those that did start give back what a reload handed them.
    stopping_ = true;
    for (auto started = runner.base(); started != runners_.end(); ++started) stop_task(**started);
    throw;
  }
}

Engine::~Engine() {
  for (SourceRunner& source : sources_) source.abandon();
}

void Engine::run(const std::function<void()>& before_stop) {
  // The path monitor asks at each check, and a busy machine may make it a little late.
  ComponentRegistry& components = topology_.components();
  components.downtime.detect_freezes(topology_.host().clock,
                                     components.path_settings.check_interval() + std::chrono::seconds(1));
  committer_.start();
  while_polling(runners_, [&] {
    print_saved_output();
    stopping_.wait(false);
  });
  if (before_stop) before_stop();
  stop();
}

void Engine::run_once() {
  store_.require_finishing();
  committer_.start();
  while_polling(runners_where([](const Runner& each) { return each.stats.role != Role::Input; }), [&] {
    std::vector<std::jthread> draining;
    for (Runner* input : runners_in(Role::Input)) draining.emplace_back([this, input] { drain(*input); });
    print_saved_output();
  });
  const Runners consumers = runners_in(Role::Consumer);
  for (size_t i = 0; i < consumers.size() && !stopping_; ++i) {
    catch_up(std::span(consumers).subspan(i));
    if (!stopping_) while_polling(runners_in(Role::Service), [&] { drain(*consumers[i]); });
  }
  drain_services();
  stop();
}

void Engine::request_stop() {
  stopping_ = true;
  stopping_.notify_all();
  for (const Runner* runner : runners_) runner->wake();
}

void Engine::request_flush() {
  for (Runner* runner : runners_) {
    runner->task.force_flush();
    runner->wake();
  }
}

void Engine::settle() {
  topology_.components().standard_output->print_saved();
  // What one task commits may be work for another, so a quiet round for each is needed to be sure.
  for (size_t quiet_rounds = 0; quiet_rounds <= runners_.size(); ++quiet_rounds) {
    for (Runner* runner : runners_) {
      if (poll_until_idle(*runner)) quiet_rounds = 0;
    }
  }
  committer_.expire();
}

/// For settle(). True if the task had anything to do.
bool Engine::poll_until_idle(Runner& runner) {
  if (!settling_.insert(&runner).second) return false;
  const uint64_t submitted = runner.submitted();
  bool was_busy = false;
  while (runner.poll() == Task::kPollAgain) was_busy = true;
  runner.rest();
  settling_.erase(&runner);
  committer_.try_commit();
  return was_busy || runner.submitted() != submitted;
}

void Engine::stop() {
  stopping_ = true;
  for (SourceRunner& source : sources_) stop_task(source);
  {
    // Side by side, so that slow peers do not add up, and none takes another's time.
    std::vector<std::jthread> preparing;
    for (ServiceRunner& each : services_) {
      preparing.emplace_back([this, &each] { guarded(each, [&] { each.service.prepare_to_stop(); }); });
    }
  }
  for (ServiceRunner& service : services_) stop_task(service);
  for (const Reporter& reporter : topology_.components().plugins) reporter.log_dropped();
  if (failure_) std::rethrow_exception(failure_);
  for (const std::string& error : counter_errors()) log(LogLevel::Error, "record counters disagree: {}", error);
}

void Engine::stop_task(Runner& runner) {
  guarded(runner, [&] {
    runner.task.stop();
    runner.sync();
  });
}

std::vector<std::string> Engine::counter_errors() const {
  std::map<const Reporter*, int64_t> held;
  for (const auto& [output, buffer] : topology_.components().buffers) {
    held[output] = static_cast<int64_t>(buffer->figures().records);
  }
  for (const SourceRunner& source : sources_) source.ordered_stage().count_held(held);
  std::vector<std::string> errors;
  for (const Reporter& plugin : topology_.components().plugins) {
    const int64_t waiting = plugin.counts().waiting();
    if (waiting == held[&plugin]) continue;
    errors.push_back(fmt::format("{} should hold {} records, and holds {}", plugin.id(), waiting, held[&plugin]));
  }
  return errors;
}

/// Runs `action`, which must not throw, while each of `runners` is polled on a thread of its own.
void Engine::while_polling(const Runners& runners, const std::function<void()>& action) {
  std::atomic<bool> done = false;
  std::vector<std::jthread> threads;
  for (Runner* runner : runners) {
    threads.emplace_back([this, runner, &done] { guarded(*runner, [&] { poll_until(*runner, done); }); });
  }
  action();
  done = true;
  for (const Runner* runner : runners) runner->wake();
}

void Engine::poll_until(Runner& runner, const std::atomic<bool>& done) {
  while (!stopping_ && !done) {
    const Duration sleep = runner.poll();
    if (sleep == Task::kPollAgain) continue;
    runner.rest();
    runner.sleep(sleep);
  }
  runner.flush();
}

void Engine::print_saved_output() {
  try {
    topology_.components().standard_output->print_saved();
  } catch (const Error&) {
    note_failure(nullptr);
  }
}

/// Polls the consumers until none has more to read. Their order alone is not enough, since a tag with a * hides where
/// its records go.
void Engine::catch_up(std::span<Runner* const> consumers) {
  // In a round without reading, a query may still commit rows, hand them on, or do both for its next ones.
  constexpr int kRoundsForProof = 4;
  for (int quiet_rounds = 0; quiet_rounds < kRoundsForProof && !stopping_; ++quiet_rounds) {
    drain_services();
    while_polling(runners_in(Role::Service), [&] {
      for (Runner* consumer : consumers) {
        guarded(*consumer, [&] {
          while (!stopping_ && consumer->task.poll() == Task::kPollAgain) quiet_rounds = 0;
          consumer->sync();
        });
      }
    });
  }
}

void Engine::drain(Runner& runner) {
  guarded(runner, [&] {
    runner.drain();
    runner.sync();
  });
}

/// One buffer may empty into another. So the other outputs' services run meanwhile, and one round may not be enough.
void Engine::drain_services() {
  for (size_t round = 0; round < services_.size(); ++round) {
    for (ServiceRunner& service : services_) {
      const auto is_of_another = [&](const Runner& each) {
        return each.stats.role == Role::Service && &each.stats.reporter != &service.stats.reporter;
      };
      if (stopping_ || !service.task.backlog(topology_.host().clock.now())) continue;
      while_polling(runners_where(is_of_another), [&] { drain(service); });
      // What the others have passed on meanwhile must be in its buffer for the next look.
      committer_.try_commit();
    }
  }
}

Engine::Runners Engine::runners_where(const std::function<bool(const Runner&)>& is_wanted) const {
  Runners found;
  std::ranges::copy_if(runners_, std::back_inserter(found), [&](const Runner* each) { return is_wanted(*each); });
  return found;
}

Engine::Runners Engine::runners_in(Role role) const {
  return runners_where([&](const Runner& each) { return each.stats.role == role; });
}

/// Runs a task's `action`. If it fails the daemon stops, and that task saves nothing more: what it had read but not
/// committed is read again next time.
template <class Action>
void Engine::guarded(Runner& runner, Action action) {
  {
    const std::lock_guard lock(failure_mutex_);
    if (std::ranges::find(failed_, &runner) != failed_.end()) return;
  }
  try {
    action();
  } catch (const std::exception& error) {
    runner.stats.reporter.log(LogLevel::Error, "stopping, since this {} cannot go on: {}",
                              runner.stats.role == Role::Service ? "output" : "source", error.what());
    runner.abandon();
    note_failure(&runner);
  }
}

/// Call it while handling the exception.
void Engine::note_failure(const Runner* runner) {
  const std::lock_guard lock(failure_mutex_);
  failed_.push_back(runner);
  if (!failure_) failure_ = std::current_exception();
  request_stop();
}

}  // namespace lagline
