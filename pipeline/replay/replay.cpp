#include "pipeline/replay/replay.h"

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/buffer/set_aside_file.h"

namespace lagline {
namespace {

constexpr Duration kLookAgain = std::chrono::milliseconds(20);
constexpr Duration kProgressInterval = std::chrono::seconds(5);
constexpr size_t kMaxFaultsListed = 10;

BufferQueue& queue_of(const ComponentRegistry& components, const std::string& id) {
  std::vector<std::string_view> ids;
  for (BufferQueue* queue : components.buffer_queues) {
    if (queue->owner() == id) return *queue;
    ids.emplace_back(queue->owner());
  }
  const bool exists = std::ranges::count(components.plugins, id, &Reporter::id) > 0;
  fail("{} {}; {}", exists ? "there is no buffer in" : "there is no output", printable(id),
       ids.empty() ? "no output has a buffer" : "the outputs with a buffer are " + printable(join(ids, ", "), 2000));
}

Service& flusher_of(const Topology& topology, const BufferQueue& queue) {
  const BufferGauge* gauge = topology.components().buffer_of(queue.reporter());
  return *std::ranges::find_if(topology.services(), [&](const Topology::Background& each) {
            return dynamic_cast<const BufferGauge*>(each.service) == gauge;
          })->service;
}

}  // namespace

Replay::Replay(Topology& topology, ReplayRequest request)
    : topology_(topology),
      request_(std::move(request)),
      queue_(queue_of(topology.components(), request_.output_id)),
      flusher_(flusher_of(topology, queue_)),
      before_(queue_.replay_figures()) {
  if (queue_.options().disable_chunk_backup) {
    fail("{} has disable_chunk_backup, so records that it refuses would be lost; remove that option for the replay",
         printable(queue_.owner()));
  }
}

void Replay::run(const Watcher& watcher) {
  // So that the cursors of a replay that failed are seen.
  queue_.store().commit();
  has_counted_ = open_inputs(watcher);
  if (!has_counted_) return;
  if (const uint64_t records = records_left(); records > 0) {
    queue_.reporter().log(LogLevel::Info, "replaying {}", describe_records(records));
    watcher.tell(fmt::format("Replaying {} to {}.", describe_records(records), printable(queue_.owner())));
  }
  // The destination may just have been mended, and the next retry be far off.
  if (backlog().value_or(Backlog()).failing) flusher_.force_flush();

  const Clock& clock = topology_.host().clock;
  Duration progressed_at = clock.uptime();
  Duration told_at = progressed_at;
  for (uint64_t waiting = 0;;) {
    const bool has_moved = move_part();
    const ReplayFigures figures = queue_.replay_figures();
    const Duration now = clock.uptime();
    if (std::exchange(waiting, figures.waiting) != figures.waiting || has_moved) progressed_at = now;
    const bool is_finished = waiting == 0 && set_aside_->is_finished() && (!stranded_ || stranded_->is_finished());
    if (is_finished || now - progressed_at > request_.patience) break;
    if (now - told_at >= kProgressInterval) {
      told_at = now;
      const Backlog held = backlog().value_or(Backlog());
      watcher.tell(fmt::format("{} delivered, {} to go{}", figures.delivered - before_.delivered,
                               waiting + records_left(), held.failing ? ": " + printable(held.why, 500) : "."));
    }
    if (!watcher.wait(has_moved ? Duration::zero() : kLookAgain)) break;
  }
  // What is reported as delivered must not be sent again after a crash.
  queue_.store().commit();
}

bool Replay::open_inputs(const Watcher& watcher) {
  const Host& host = topology_.host();
  Store& store = queue_.store();
  const std::string& name = request_.from_buffer;
  if (!name.empty()) {
    const std::vector<std::string> names = unowned_names();
    if (std::ranges::count(names, name) == 0) {
      const std::vector<std::string_view> all(names.begin(), names.end());
      fail("no buffer without an output is named {}; {}", printable(name),
           all.empty() ? "there is none" : "the names are " + printable(join(all, ", "), 2000));
    }
    if (BufferLog::count_unopened(store).contains(name)) {
      stranded_.emplace(name, store, host, queue_.options(), queue_.reporter(),
                        topology_.components().stranded_records);
    }
  }
  set_aside_.emplace(store, host.disk, host.clock);
  return std::ranges::all_of(name.empty() ? own_folders() : std::vector{name}, [&](const std::string& folder) {
    return set_aside_->add_folder(folder, [&] { return watcher.wait(Duration::zero()); });
  });
}

/// Earlier releases set records aside under the output's name of the day, and not under that of its buffer.
std::vector<std::string> Replay::own_folders() const {
  const auto is_stored_so = [&](BufferQueue* other) { return other->claim().stored_as == queue_.name(); };
  if (std::ranges::any_of(topology_.components().buffer_queues, is_stored_so)) return {queue_.claim().stored_as};
  return {queue_.claim().stored_as, queue_.name()};
}

/// Of the buffers that no output owns, and of those that are gone but have set records aside.
std::vector<std::string> Replay::unowned_names() const {
  const Store& store = queue_.store();
  std::set<std::string> names;
  for (const std::string& name : store.list(kSetAsideFolder)) {
    std::vector<std::string> files;
    attempt([&] { files = store.list(fmt::format("{}/{}", kSetAsideFolder, name)); });
    if (std::ranges::any_of(files, [](const auto& file) { return file.ends_with(kSetAsideSuffix); }))
      names.insert(name);
  }
  for (BufferQueue* queue : topology_.components().buffer_queues) {
    names.erase(queue->claim().stored_as);
    names.erase(queue->name());
  }
  for (const auto& each : BufferLog::count_unopened(store)) names.insert(each.first);
  return {names.begin(), names.end()};
}

/// False if nothing is left, or the buffer has no room.
bool Replay::move_part() {
  const bool is_from_buffer = stranded_ && !stranded_->is_finished();
  ReplayInput& input = is_from_buffer ? static_cast<ReplayInput&>(*stranded_) : *set_aside_;
  const uint64_t room = input.is_finished() ? 0 : queue_.room_for_replay();
  if (room == 0) return false;
  Transaction transaction;
  const auto add = [&](const Batch& batch, std::span<const RecordId> ids) {
    queue_.add_replayed(batch, ids, is_from_buffer ? ChunkOrigin::OtherBuffer : ChunkOrigin::SetAside, transaction);
  };
  input.take_part(room, add, transaction);
  queue_.store().submit(std::move(transaction));
  queue_.store().commit();
  input.delete_what_has_left();
  return true;
}

uint64_t Replay::records_left() const {
  return (stranded_ ? stranded_->records_left() : 0) + (set_aside_ ? set_aside_->records_left() : 0);
}

std::optional<Backlog> Replay::backlog() const { return flusher_.backlog(topology_.host().clock.now()); }

Replay::Outcome Replay::outcome() const {
  if (!has_counted_) return {false, {"The replay was ended before it had sent anything."}};
  const std::string id = printable(queue_.owner());
  const ReplayFigures figures = queue_.replay_figures();
  std::vector<std::string> lines;
  describe_dropped(figures, lines);
  if (figures.waiting > 0) {
    const Backlog held = backlog().value_or(Backlog());
    lines.push_back(fmt::format("Still in the buffer, from which the daemon sends them: {}.{}",
                                describe_records(figures.waiting),
                                held.failing ? " The last try failed: " + printable(held.why, 500) : ""));
  }
  if (records_left() > 0)
    lines.push_back(fmt::format("Left for the next replay: {}.", describe_records(records_left())));
  const std::vector<std::string>& faults = set_aside_->faults();
  for (size_t i = 0; i < std::min(faults.size(), kMaxFaultsListed); ++i) {
    lines.push_back("A file is left as it is: " + faults[i]);
  }
  if (faults.size() > kMaxFaultsListed)
    lines.push_back(fmt::format("So are {} more.", faults.size() - kMaxFaultsListed));

  const bool is_complete = lines.empty();
  const uint64_t delivered = figures.delivered - before_.delivered;
  const bool had_nothing = is_complete && delivered == 0;
  lines.insert(lines.begin(), had_nothing ? fmt::format("There is nothing to replay to {}.", id)
                                          : fmt::format("Delivered {} to {}.", describe_records(delivered), id));
  if (!had_nothing) return {is_complete, lines};
  for (const std::string& name : unowned_names()) {
    lines.push_back(fmt::format("The buffer {0} has no output; --from-buffer {0} sends its records.", printable(name)));
  }
  return {true, lines};
}

void Replay::describe_dropped(const ReplayFigures& figures, std::vector<std::string>& lines) const {
  std::map<std::string, uint64_t> dropped = figures.dropped;
  for (const auto& [reason, count] : before_.dropped) dropped[reason] -= count;
  if (stranded_) dropped["damaged"] += stranded_->records_damaged();
  for (const auto& [reason, count] : dropped) {
    if (count == 0) continue;
    if (reason == "unrecoverable" || reason == "retry_limit") {
      lines.push_back(fmt::format("{}, and set aside in {}: {}.",
                                  reason == "retry_limit" ? "Given up at the retry limit" : "Refused",
                                  queue_.set_aside_folder(), describe_records(count)));
    } else if (reason == "secondary") {
      lines.push_back(fmt::format("Not delivered, and given to <secondary>: {}.", describe_records(count)));
    } else {
      lines.push_back(fmt::format("Dropped as {}: {}.", reason, describe_records(count)));
    }
  }
  if (figures.refusals > before_.refusals) lines.push_back("The last refusal: " + printable(figures.last_refusal, 500));
}

}  // namespace lagline
