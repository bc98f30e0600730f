#include "pipeline/sql/plan/pump.h"

#include <algorithm>

#include "pipeline/storage/frame.h"

namespace lagline::sql {
namespace {

/// Writes what `write` does with its size before it, and without a copy.
template <class Write>
void write_sized(ByteWriter& out, Write write) {
  const size_t start = out.size();
  out.fixed(uint64_t{0});
  write();
  out.overwrite<uint64_t>(start, out.size() - start - sizeof(uint64_t));
}

std::string_view read_sized(ByteReader& in) { return in.raw(in.fixed<uint64_t>()); }

uint64_t checksum_of_types(const RowTypes& types) {
  std::string text;
  for (const Type& type : types) {
    // Rows of a string column stay valid whatever its width.
    text += (type.is_string() ? "text" : describe_fully(type)) + ',';
  }
  return checksum(text);
}

}  // namespace

std::string describe_fully(const Type& type) {
  if (type.kind != Type::Record) return (type.is_wide() ? "wide " : "") + type.to_string();
  std::string text = "(";
  for (const Column& field : *type.fields) text += describe_fully(field.type) + ',';
  return text + ')';
}

SavedPump SavedPump::read(ByteReader& in) {
  SavedPump pump{in.text(),         in.text(),     in.fixed<uint64_t>(), restore_bound(in), in.fixed<uint64_t>(),
                 restore_bound(in), read_sized(in)};
  pump.recording = read_sized(in);
  pump.windows.resize(in.count());
  for (SavedWindow& window : pump.windows) window = {restore_bound(in), read_sized(in)};
  pump.state = read_sized(in);
  return pump;
}

void SavedPump::read_progress(ByteReader& in) {
  later_windows.resize(windows.size());
  for (SavedWindow& window : later_windows) window.open_since = restore_bound(in);
  if (in.varint() == 0) return;
  if (!later_rows) later_rows.emplace();
  *later_rows += read_sized(in);
}

void Pump::depends_on(std::string_view text) { definition_ = checksum(fmt::format("{} {}", definition_, text)); }

void Pump::add(Operator& added) {
  operators_.push_back(&added);
  if (auto* window = dynamic_cast<WindowOperator*>(&added)) windows_.push_back(window);
}

void Pump::save(ByteWriter& out, int64_t history_since) const {
  out.text(name);
  out.text(target);
  out.fixed(definition_);
  out.signed_varint(history_since);
  out.fixed(checksum_of_types(target_types));
  out.signed_varint(std::max(sink->waiting_bound, merge != nullptr ? merge->bound_at(merge_port) : INT64_MIN));
  write_sized(out, [&] {
    for (const HeldRow& row : sink->waiting) row.save(out);
    if (merge == nullptr) return;
    for (const HeldRow& row : merge->waiting_at(merge_port)) row.save(out);
  });
  write_sized(out, [&] { sink->save_recording(out); });
  out.varint(windows_.size());
  for (const WindowOperator* window : windows_) {
    out.signed_varint(window->open_since());
    write_sized(out, [&] { window->save_open_groups(out); });
  }
  write_sized(out, [&] {
    for (const Operator* each : operators_) each->save(out);
  });
}

void Pump::save_progress(ByteWriter& out) const {
  for (const WindowOperator* window : windows_) out.signed_varint(window->open_since());
  out.varint(sink->is_recording() ? 1 : 0);
  if (sink->is_recording()) write_sized(out, [&] { sink->save_new_rows(out); });
}

void Pump::restore(const SavedPump& saved) {
  if (saved.windows.size() != windows_.size()) ByteReader::malformed();
  ByteReader in(saved.state);
  size_t next = 0;
  for (Operator* each : operators_) {
    if (next < windows_.size() && each == windows_[next]) {
      windows_[next]->restore_window(saved.windows[next], in);
      ++next;
    } else {
      each->restore(in);
    }
  }
}

bool Pump::has_target_types_of(const SavedPump& saved) const {
  return saved.target_types == checksum_of_types(target_types);
}

void Pump::restore_finished_rows(const SavedPump& saved) {
  if (!has_target_types_of(saved)) return;
  if (is_unchanged_from(saved)) sink->waiting_bound = saved.bound;
  sink->waiting = restore_rows(ByteReader(saved.waiting_rows), target_types);
  sink->restore_recording(ByteReader(saved.recording), target_types);
}

void Pump::replace_windows(std::span<const SavedWindow> old) {
  for (size_t i = 0; i < std::min(old.size(), windows_.size()); ++i) windows_[i]->replace(old[i]);
}

void Pump::end_replacing() {
  for (WindowOperator* window : windows_) window->end_replacing();
}

void Pump::take_state_of(Pump& rebuilt) {
  ByteWriter bytes;
  rebuilt.save(bytes, kEndOfTime);
  ByteReader in(bytes.view());
  restore(SavedPump::read(in));
  sink->owed = std::move(rebuilt.sink->owed);
}

std::vector<const SavedPump*> find_predecessors(const std::deque<Pump>& pumps, std::span<const SavedPump> saved) {
  std::vector<const SavedPump*> found(pumps.size());
  std::vector<bool> is_taken(saved.size());
  const auto pair_up = [&](auto belong_together) {
    for (size_t i = 0; i < pumps.size(); ++i) {
      for (size_t old = 0; old < saved.size() && found[i] == nullptr; ++old) {
        if (is_taken[old] || !belong_together(pumps[i], saved[old])) continue;
        found[i] = &saved[old];
        is_taken[old] = true;
      }
    }
  };
  pair_up([](const Pump& now, const SavedPump& old) { return now.is_unchanged_from(old) && now.target == old.target; });
  pair_up([](const Pump& now, const SavedPump& old) { return now.name == old.name && now.target == old.target; });
  pair_up([](const Pump& now, const SavedPump& old) { return now.is_unchanged_from(old); });
  pair_up([](const Pump& now, const SavedPump& old) { return now.target == old.target; });
  pair_up([](const Pump& now, const SavedPump& old) { return now.name == old.name; });
  return found;
}

}  // namespace lagline::sql
