#include "formats/record_cutter.h"

#include <algorithm>

#include "formats/json_scanner.h"
#include "formats/msgpack.h"
#include "formats/text.h"

namespace lagline {

Result<std::optional<std::string_view>> RecordCutter::next() {
  for (;;) {
    const std::string_view rest = in_.rest();
    const Result<Step> taken = rest.empty() ? Step() : step(rest);
    if (!taken) return taken.failure();
    in_.skip(taken->bytes);
    if (taken->is_piece) return std::optional(rest.substr(0, taken->bytes));
    if (taken->bytes > 0) continue;
    if (!in_.has_more()) return finish();
    if (const std::optional<Failure> fault = in_.refill()) return *fault;
  }
}

Result<std::optional<std::string_view>> RecordCutter::finish() {
  if (framing_ == Framing::Msgpack && (items_left_ > 0 || !in_.rest().empty())) return kMsgpackCutShort;
  if (framing_ == Framing::Lines || framing_ == Framing::Msgpack || place_ == Place::End) return {std::nullopt};
  if (place_ != Place::Start) return Failure{"not JSON: the array is not closed"};
  // The parser decides what an empty body means.
  place_ = Place::End;
  return std::optional<std::string_view>("");
}

Result<RecordCutter::Step> RecordCutter::step(std::string_view rest) {
  switch (framing_) {
    case Framing::Lines: return step_in_lines(rest);
    case Framing::Json: return step_in_json(rest);
    case Framing::Msgpack: return step_in_msgpack(rest);
    default: return take_whole(rest);
  }
}

RecordCutter::Step RecordCutter::take_whole(std::string_view rest) {
  if (in_.has_more()) return {};
  place_ = Place::End;
  return {rest.size(), true};
}

RecordCutter::Step RecordCutter::step_in_lines(std::string_view rest) {
  if (place_ == Place::AfterItem) {
    place_ = Place::Item;
    return {1};
  }
  const size_t end = rest.find('\n');
  if (end == std::string_view::npos && in_.has_more()) return {};
  const std::string_view line = rest.substr(0, end);
  ++line_number_;
  if (line.empty()) return {1};
  place_ = Place::AfterItem;
  return {line.size(), !trim(line).empty()};
}

Result<RecordCutter::Step> RecordCutter::step_in_json(std::string_view rest) {
  const auto step_to = [&](Place place) {
    place_ = place;
    return Step{1};
  };
  const char c = rest[0];
  if (c == ' ' || c == '\t' || c == '\r' || c == '\n') return Step{1};
  if (place_ == Place::Start) return c == '[' ? step_to(Place::FirstItem) : take_whole(rest);
  if (place_ == Place::End) return Failure{"not JSON: more text follows the value"};
  if (c == ']' && place_ != Place::Item) return step_to(Place::End);
  if (place_ == Place::AfterItem) {
    if (c != ',') return Failure{"not JSON: expected a comma or ]"};
    return step_to(Place::Item);
  }
  if (c != '{') return kNotObjects;
  const size_t size = JsonScanner().scan(rest);
  if (size > 0) place_ = Place::AfterItem;
  return Step{size, size > 0};
}

Result<RecordCutter::Step> RecordCutter::step_in_msgpack(std::string_view rest) {
  MsgpackReader reader(rest);
  if (const std::optional<size_t> items = items_left_ == 0 ? reader.enter_array() : std::nullopt) {
    items_left_ = *items;
    return Step{rest.size() - reader.rest().size()};
  }
  const bool is_map = reader.at_map();
  const Result<std::string_view> value = reader.skip();
  if (value.reason() == kMsgpackCutShort.reason) return Step();
  if (!value) return value.failure();
  if (!is_map) return kNotObjects;
  items_left_ -= std::min<size_t>(items_left_, 1);
  return Step{value->size(), true};
}

}  // namespace lagline
