#pragma once

// What the filters that join lines have in common.

#include "formats/containers/stack_trace.h"
#include "pipeline/plugin/holding_filter.h"

namespace lagline {

/// The field's text. Empty if it is missing or is no text.
inline std::string_view text_in(const Record& record, std::string_view key) {
  const Value* value = record.find(key);
  return value != nullptr && value->is_text() ? value->as_text() : std::string_view();
}

/// Keeps a container's two streams apart, since they share a file. A field with any other value means something else.
inline void append_stream(const Record& record, std::string_view field, std::string& key) {
  const std::string_view stream = text_in(record, field);
  key += stream == "stdout" ? 'o' : stream == "stderr" ? 'e' : '-';
}

/// Adds the group's first record, with the texts of them all in `key`.
inline Record& add_joined(std::span<const Record> group, std::string_view key, std::string_view separator,
                          Batch& batch) {
  Record& joined = batch.add(group.front());
  if (group.size() == 1) return joined;
  std::string text(text_in(joined, key));
  for (const Record& record : group.subspan(1)) text.append(separator).append(text_in(record, key));
  joined.set_text(key, text);
  return joined;
}

/// A filter's state as a plain struct. An empty one, as outside a group, gives the defaults.
template <class State>
State read_state(const std::string& bytes) {
  State state{};
  if (bytes.size() == sizeof state) std::memcpy(&state, bytes.data(), sizeof state);
  return state;
}
template <class State>
void write_state(const State& state, std::string& bytes) {
  static_assert(std::has_unique_object_representations_v<State>);
  bytes.assign(reinterpret_cast<const char*>(&state), sizeof state);
}

inline HoldingFilter::Place place_for(TraceDetector::Role role) {
  switch (role) {
    case TraceDetector::Role::First: return HoldingFilter::Place::First;
    case TraceDetector::Role::Middle: return HoldingFilter::Place::Middle;
    case TraceDetector::Role::Last: return HoldingFilter::Place::Last;
    default: return HoldingFilter::Place::Outside;
  }
}

}  // namespace lagline
