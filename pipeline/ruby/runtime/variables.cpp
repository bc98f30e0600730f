#include "pipeline/ruby/runtime/variables.h"

#include <algorithm>

namespace lagline::ruby {
namespace {

/// A copy, since a batch may be given another tag while its records still view this one.
std::string_view tag_of(const Context& context) { return context.arena().copy(context.tag); }

/// An array with one item for each part of the tag, cut from the tag by the part's start and end.
template <class Cut>
Object for_each_tag_part(const Context& context, Cut cut) {
  const std::string_view tag = tag_of(context).substr(0, context.tag.find_last_not_of('.') + 1);
  const size_t count = tag.empty() ? 0 : std::ranges::count(tag, '.') + 1;
  Value* items = context.arena().allocate<Value>(count);
  for (size_t index = 0, start = 0; index < count; ++index) {
    const size_t end = std::min(tag.find('.', start), tag.size());
    std::construct_at(items + index, Value::text(cut(tag, start, end)));
    start = end + 1;
  }
  return Value::array({items, count});
}

Object tag_parts(const Context& context) {
  return for_each_tag_part(context, [](auto tag, size_t start, size_t end) { return tag.substr(start, end - start); });
}

Object tag_prefix(const Context& context) {
  return for_each_tag_part(context, [](auto tag, size_t /*start*/, size_t end) { return tag.substr(0, end); });
}

Object tag_suffix(const Context& context) {
  return for_each_tag_part(context, [](auto tag, size_t start, size_t /*end*/) { return tag.substr(start); });
}

/// A copy, since the result may be stored in the very record that it shows.
Object whole_record(const Context& context) {
  return Value::object(context.arena().copy<Field>(context.record.fields()));
}

Object local_time(const Context& context) {
  return {Type::Time, ZonedTime{Moment::of(context.record.time), context.environment.zone}};
}

}  // namespace

constinit const Variable kRecord{"record", Type::Hash, whole_record};
constinit const Variable kTag{"tag", Type::String, [](const Context& c) -> Object { return Value::text(tag_of(c)); }};
constinit const Variable kTagParts{"tag_parts", Type::Array, tag_parts};
constinit const Variable kTagPrefix{"tag_prefix", Type::Array, tag_prefix};
constinit const Variable kTagSuffix{"tag_suffix", Type::Array, tag_suffix};
constinit const Variable kHostname{"hostname", Type::String,
                                   [](const Context& c) -> Object { return Value::text(c.environment.host->name()); }};
constinit const Variable kEventTime{"time", Type::EventTime,
                                    [](const Context& c) -> Object { return Value::time(c.record.time); }};
constinit const Variable kLocalTime{"time", Type::Time, local_time};

}  // namespace lagline::ruby
