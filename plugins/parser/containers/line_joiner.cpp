#include "plugins/parser/containers/line_joiner.h"

namespace lagline {
namespace {

bool is_piece(const Record& record) { return record.find(ContainerLineJoiner::kPieceKey) != nullptr; }

}  // namespace

void ContainerLineJoiner::append_group_key(const Record& record, std::string& key) const {
  append_stream(record, kStreamKey, key);
}

HoldingFilter::Place ContainerLineJoiner::place_of(const Record& record, std::span<const Record> group,
                                                   std::string& state) const {
  if (is_piece(record)) return Place::Middle;
  size_t first_piece = group.size();
  while (first_piece > 0 && is_piece(group[first_piece - 1])) --first_piece;

  auto steps = read_state<TraceDetector::State>(state);
  const std::string_view text = text_in(record, settings_.text_key);
  if (first_piece == group.size()) {
    const Place place = place_for(settings_.detector.advance(text, steps));
    if (place != Place::Outside) write_state(steps, state);
    return place;
  }
  std::string line;
  for (const Record& piece : group.subspan(first_piece)) line += text_in(piece, settings_.text_key);
  settings_.detector.advance(line += text, steps);
  write_state(steps, state);
  return steps != 0 ? Place::Middle : Place::Last;
}

void ContainerLineJoiner::join(std::span<const Record> group, Batch& batch) const {
  const std::string& key = settings_.text_key;
  const size_t first_line = batch.records.size();
  while (!group.empty()) {
    const size_t size = std::min<size_t>(std::ranges::find_if_not(group, is_piece) - group.begin() + 1, group.size());
    add_joined(group.first(size), key, "", batch).remove(kPieceKey);
    group = group.subspan(size);
  }

  const auto first = batch.records.begin() + static_cast<ptrdiff_t>(first_line);
  const std::vector<Record> lines(first, batch.records.end());
  batch.records.erase(first, batch.records.end());
  TraceDetector::State steps = 0;
  auto start = lines.begin();
  for (auto line = start; line != lines.end(); ++line) {
    const TraceDetector::Role role = settings_.detector.advance(text_in(*line, key), steps);
    if (line == start || role == TraceDetector::Role::Middle || role == TraceDetector::Role::Last) continue;
    add_joined({std::exchange(start, line), line}, key, "\n", batch);
  }
  add_joined({start, lines.end()}, key, "\n", batch);
}

Duration ContainerLineJoiner::timeout(std::span<const Record> group) const {
  return is_piece(group.back()) ? settings_.piece_timeout : settings_.trace_timeout;
}

}  // namespace lagline
