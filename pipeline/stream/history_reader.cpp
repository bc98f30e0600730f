#include "pipeline/stream/history_reader.h"

#include <algorithm>

#include "pipeline/stream/raw_records.h"

namespace lagline {

HistoryReader::HistoryReader(const Consumer& consumer, FieldSelection fields, PositionMarks marks, Instant since,
                             std::string end)
    : consumer_(consumer), fields_(std::move(fields)), marks_(std::move(marks)), end_(std::move(end)) {
  marks_.forget_before(since);
}

const std::string& HistoryReader::position_of(size_t mark) const {
  return mark < marks_.all().size() ? marks_.all()[mark].position : end_;
}

bool HistoryReader::read(const Cancelled& cancelled, const Visit& visit) {
  if (!reader_ && next_window_ == marks_.all().size()) return false;
  if (!reader_) begin_window();
  arena_.clear();
  records_.clear();
  if (reader_->read(arena_, records_)) {
    visit_records(visit);
  } else if (!reader_->await_more(cancelled) && !cancelled()) {
    reader_.reset();
  }
  if (reader_ && reader_->has_reached(position_of(next_window_))) reader_.reset();
  return true;
}

void HistoryReader::begin_window() {
  mark_ = next_window_++;
  while (next_window_ < marks_.all().size() && !marks_.all()[next_window_].starts_window) ++next_window_;
  reader_ = consumer_.open_another_reader(position_of(mark_), fields_);
}

void HistoryReader::visit_records(const Visit& visit) {
  std::erase_if(records_,
                [&](const StreamRecord& record) { return !reader_->precedes(record, position_of(next_window_)); });
  deaggregate(records_, 0);
  size_t first = 0;
  for (size_t i = 0; i < records_.size(); ++i) {
    while (!reader_->precedes(records_[i], position_of(mark_ + 1))) ++mark_;
    const PositionMarks::Mark& mark = marks_.all()[mark_];
    const Instant time = std::max({time_, mark.first, std::min(records_[i].arrival, mark.last)});
    if (time == time_) continue;
    if (i > first) visit(std::span(records_).subspan(first, i - first), time_);
    first = i;
    time_ = time;
  }
  if (records_.size() > first) visit(std::span(records_).subspan(first), time_);
}

}  // namespace lagline
