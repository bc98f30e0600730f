#include "pipeline/engine/engine.h"

#include <algorithm>

#include "pipeline/buffer/buffer.h"

namespace lagline {
namespace {

constexpr Metric kMemoryInUse{"lagline_batch_memory_bytes", "Memory held by records that are not yet committed."};

size_t worker_count(const SystemOptions& system) {
  return system.threads.value_or(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
}

/// Null unless the input is a buffer's sender.
Buffer* buffer_of(const Topology::Input& input) { return dynamic_cast<Buffer*>(input.source); }

}  // namespace

Engine::Engine(Topology& topology)
    : topology_(topology),
      store_(topology.host().disk, topology.root_dir(), topology.host().clock),
      budget_(topology.system().memory_limit.bytes),
      workers_(worker_count(topology.system())),
      committer_(store_, topology.roster().disk, topology.host().clock, stopping_) {
  topology_.roster().started = topology_.host().clock.now();
  for (const auto& stream : topology_.streams()) stream->open(store_);
  for (const Outlet& outlet : topology_.outlets()) outlet.output().open(store_);
  for (const Topology::Input& input : topology_.inputs()) {
    if (Buffer* buffer = buffer_of(input)) buffer->adopt();
  }
  BufferLog::report_unowned(store_);
  topology_.metrics().add([this](MetricWriter& out) {
    out.gauge(kMemoryInUse, {}, static_cast<double>(budget_.used()));
    committer_.reporter().collect(out);
  });

  for (const Topology::Input& input : topology_.inputs()) {
    lanes_.emplace_back(input, Lane::Shared{store_, committer_, budget_, workers_, stopping_});
  }
  start_sources();
}

void Engine::start_sources() {
  // Senders and readers start first, so that a reader that starts from "now" misses nothing of this run.
  auto lane = lanes_.rbegin();
  try {
    for (; lane != lanes_.rend(); ++lane) {
      lane->input().source->start(*lane);
      lane->flush();
    }
    if (!topology_.system().without_source) store_.declare_entries_whole();
    // If the disk is full, running is what empties it.
    committer_.try_commit();
  } catch (const Error&) {
    // Those that did start give back what a reload handed them.
    stopping_ = true;
    for (auto started = lane.base(); started != lanes_.end(); ++started) stop_source(*started);
    throw;
  }
}

Engine::~Engine() {
  for (Lane& lane : lanes_) lane.abandon();
}

void Engine::run() {
  run_lanes(Until::Stopped);
  stop();
}

void Engine::run_once() {
  topology_.roster().runs_once = true;
  run_lanes(Until::InputsDrained);
  for (size_t i = 0; i < lanes_.size(); ++i) {
    if (lanes_[i].input().role() != Role::Reader) continue;
    catch_up(i);
    if (!stopping_) drain(lanes_[i]);
  }
  drain_senders();
  stop();
}

void Engine::request_stop() {
  stopping_ = true;
  stopping_.notify_all();
  for (const Lane& lane : lanes_) lane.waker().wake();
}

void Engine::request_flush() {
  for (const Lane& lane : lanes_) {
    lane.input().source->hurry();
    lane.waker().wake();
  }
}

void Engine::settle() {
  // What one source commits may be work for another, so a quiet round for each is needed to be sure.
  for (size_t quiet_rounds = 0; quiet_rounds <= lanes_.size(); ++quiet_rounds) {
    for (Lane& lane : lanes_) {
      if (!settling_.insert(&lane).second) continue;
      const uint64_t submitted = lane.submitted();
      while (lane.input().source->poll() == Source::kPollAgain) quiet_rounds = 0;
      lane.rest();
      if (lane.submitted() != submitted) quiet_rounds = 0;
      settling_.erase(&lane);
      committer_.try_commit();
    }
  }
  committer_.expire();
}

void Engine::stop() {
  stopping_ = true;
  for (Lane& lane : lanes_) {
    if (lane.input().role() != Role::Sender) stop_source(lane);
  }
  send_last();
  for (Lane& lane : lanes_) {
    if (lane.input().role() == Role::Sender) stop_source(lane);
  }
  for (const Reporter& reporter : topology_.roster().plugins) reporter.log_dropped();
  if (failure_) std::rethrow_exception(failure_);
  for (const std::string& error : errors_in_the_books()) log(LogLevel::Error, "the books do not balance: {}", error);
}

std::vector<std::string> Engine::errors_in_the_books() const {
  std::map<const Reporter*, int64_t> held;
  for (const Topology::Input& input : topology_.inputs()) {
    if (const Buffer* buffer = buffer_of(input)) held[input.reporter] = static_cast<int64_t>(buffer->figures().records);
  }
  std::vector<std::string> errors;
  for (const Reporter& plugin : topology_.roster().plugins) {
    const int64_t waiting = plugin.counts().waiting();
    if (waiting == held[&plugin]) continue;
    errors.push_back(fmt::format("{} should hold {} records, and holds {}", plugin.id(), waiting, held[&plugin]));
  }
  return errors;
}

/// Side by side, so that slow peers do not add up, and none takes another's time.
void Engine::send_last() {
  std::vector<std::jthread> sending;
  for (Lane& lane : lanes_) {
    Buffer* buffer = buffer_of(lane.input());
    if (buffer == nullptr || buffer->is_local()) continue;
    sending.emplace_back([this, &lane, buffer] { guarded(lane, [&] { buffer->send_last(); }); });
  }
}

void Engine::stop_source(Lane& lane) {
  guarded(lane, [&] {
    lane.input().source->stop();
    lane.sync();
  });
}

void Engine::run_lanes(Until until) {
  committer_.start();
  for (const Lane& lane : lanes_) {
    if (Buffer* buffer = buffer_of(lane.input())) buffer->enforce_limit();
  }
  std::atomic<bool> inputs_drained = false;
  std::vector<std::thread> draining;
  std::vector<std::thread> polling;
  for (Lane& lane : lanes_) {
    if (until == Until::InputsDrained && lane.input().role() == Role::Intake) {
      draining.emplace_back([this, &lane] { drain(lane); });
    } else {
      polling.emplace_back(
          [this, &lane, &inputs_drained] { guarded(lane, [&] { poll_until(lane, inputs_drained); }); });
    }
  }
  for (std::thread& thread : draining) thread.join();
  if (until == Until::InputsDrained) {
    inputs_drained = true;
    for (const Lane& lane : lanes_) lane.waker().wake();
  }
  for (std::thread& thread : polling) thread.join();
  if (until == Until::Stopped) stopping_.wait(false);
}

/// Polls the stream readers from `first` on until none has more to read. Their order alone is not enough, since a tag
/// with a * hides where its records go.
void Engine::catch_up(size_t first) {
  // In a round without reading, a query may still commit rows, hand them on, or do both for its next ones.
  constexpr int kRoundsForProof = 4;
  for (int quiet_rounds = 0; quiet_rounds < kRoundsForProof && !stopping_; ++quiet_rounds) {
    drain_senders();
    for (size_t i = first; i < lanes_.size(); ++i) {
      Lane& lane = lanes_[i];
      if (lane.input().role() != Role::Reader) continue;
      guarded(lane, [&] {
        while (!stopping_ && lane.input().source->poll() == Source::kPollAgain) quiet_rounds = 0;
        lane.sync();
      });
    }
  }
}

void Engine::drain(Lane& lane) {
  guarded(lane, [&] {
    lane.input().source->drain();
    lane.sync();
  });
}

void Engine::drain_senders() {
  for (Lane& lane : lanes_) {
    if (lane.input().role() == Role::Sender && !stopping_) drain(lane);
  }
}

void Engine::poll_until(Lane& lane, const std::atomic<bool>& done) {
  Source& source = *lane.input().source;
  while (!stopping_ && !done) {
    const Duration sleep = source.poll();
    if (sleep == Source::kPollAgain) continue;
    lane.rest();
    lane.waker().wait(sleep, source.wake_descriptor());
  }
  lane.flush();
}

/// Runs a source's `action`. If it fails the daemon stops, and that source saves nothing more: what it had read but
/// not committed is read again next time.
template <class Action>
void Engine::guarded(Lane& lane, Action action) {
  {
    const std::lock_guard lock(failure_mutex_);
    if (std::ranges::find(failed_, &lane) != failed_.end()) return;
  }
  try {
    action();
  } catch (const std::exception& error) {
    lane.input().reporter->log(LogLevel::Error, "stopping, since this source cannot go on: {}", error.what());
    lane.abandon();
    const std::lock_guard lock(failure_mutex_);
    failed_.push_back(&lane);
    if (!failure_) failure_ = std::current_exception();
    request_stop();
  }
}

}  // namespace lagline
