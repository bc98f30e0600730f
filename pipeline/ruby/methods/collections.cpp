// The methods of Array, Hash and Range.
#include <algorithm>

#include "formats/json_quick.h"
#include "formats/text.h"
#include "pipeline/ruby/methods/changes.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

std::span<const Value> items(const Call& c) { return c.self.value().items(); }
std::span<const Field> fields(const Call& c) { return c.self.value().fields(); }

bool includes(std::span<const Value> items, const Object& wanted) {
  return std::ranges::any_of(items, [&](const Value& item) { return equal(item, wanted); });
}

const Value* find_key(const Value& hash, const Object& key) {
  return key.is(Type::String) ? hash.find(key.to_str()) : nullptr;
}

Object dig(const Call& c) {
  Value found = c.self.value();
  for (const Object& key : c.arguments) {
    if (found.is_null()) break;
    if (!found.is_object() && !found.is_array()) fail("{} does not have #dig method", name_of(Object(found).type()));
    found = found.is_object() ? field_of(found, key) : item_of(found.items(), key.to_int());
  }
  return found;
}

Object index_array(const Call& c) {
  if (!c.has(1) && !c[0].is(Type::Range)) return item_of(items(c), c[0].to_int());
  const std::optional<Slice> slice = slice_of(items(c).size(), c);
  return slice ? Value::array(items(c).subspan(slice->start, slice->size)) : Value();
}

/// The first argument as a number of items, cut to how many there are.
size_t item_count(const Call& c) {
  if (c[0].to_int() < 0) fail("negative array size");
  return std::min<size_t>(c[0].to_int(), items(c).size());
}

Object first(const Call& c) { return c.has(0) ? Value::array(items(c).first(item_count(c))) : item_of(items(c), 0); }
Object last(const Call& c) { return c.has(0) ? Value::array(items(c).last(item_count(c))) : item_of(items(c), -1); }
Object drop(const Call& c) { return Value::array(items(c).subspan(item_count(c))); }

void append_joined(std::string& out, std::span<const Value> items, std::string_view separator) {
  for (const Value& item : items) {
    if (&item != items.data()) out += separator;
    item.is_array() ? append_joined(out, item.items(), separator) : Object(item).append_to_s(out);
    check_string_size(out.size());
  }
}

Object join_items(const Call& c) {
  const std::string_view separator = c.has(0) && !c[0].is(Type::Nil) ? c[0].to_str() : "";
  return build_string(c.arena, [&](std::string& out) { append_joined(out, items(c), separator); });
}

Object concatenate_items(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    out.assign(items(c).begin(), items(c).end());
    for (const Object& more : c.arguments) {
      out.insert(out.end(), more.to_ary().begin(), more.to_ary().end());
      check_container(Value::array(out));
    }
  });
}

Object compact_array(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    std::ranges::remove_copy_if(items(c), std::back_inserter(out), &Value::is_null);
  });
}

Object reverse_items(const Call& c) {
  const std::span<Value> copy = c.arena.copy(items(c));
  std::ranges::reverse(copy);
  return Value::array(copy);
}

Object difference(const Call& c) {
  const std::span<const Value> unwanted = c[0].to_ary();
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (const Value& item : items(c)) {
      StepBudget::spend(unwanted.size());
      if (std::ranges::count(unwanted, item) == 0) out.push_back(item);
    }
  });
}

Object with_items(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    out.assign(items(c).begin(), items(c).end());
    for (const Object& item : c.arguments) out.push_back(item.stored(c.arena));
  });
}

/// With negative `levels` there is no limit.
void append_flat(std::vector<Value>& out, std::span<const Value> items, int64_t levels) {
  for (const Value& item : items) {
    item.is_array() && levels != 0 ? append_flat(out, item.items(), levels < 0 ? -1 : levels - 1) : out.push_back(item);
  }
}

Object flatten(const Call& c) {
  return flattened(items(c), c.has(0) && !c[0].is(Type::Nil) ? c[0].to_int() : -1, c.arena);
}

Object index_of_item(const Call& c) {
  const auto found = std::ranges::find_if(items(c), [&](const Value& item) { return equal(item, c[0]); });
  return found == items(c).end() ? Object() : integer(found - items(c).begin());
}

Object zip(const Call& c) {
  std::vector<std::span<const Value>> lists{items(c)};
  for (const Object& other : c.arguments)
    lists.push_back(other.is(Type::Range | Type::Hash) ? as_array(other, c.arena) : other.to_ary());
  StepBudget::spend(lists.size() * items(c).size());
  return build_array(c.arena, [&](std::vector<Value>& out) {
    std::vector<Value> row(lists.size());
    while (out.size() < items(c).size()) {
      std::ranges::transform(lists, row.begin(), [&](auto list) { return item_of(list, std::ssize(out)); });
      out.push_back(Value::array(c.arena.copy<Value>(row)));
    }
    check_container(Value::array(out));
  });
}

Object hash_from(const Call& c) {
  if (c.self.as<Constant>().name != "Hash") fail_undefined("[]", Type::Class);
  if (c.arguments.size() == 1) return c[0].is(Type::Hash) ? c[0].value() : hash_of_pairs(c[0].to_ary(), c.arena);
  if (c.arguments.size() % 2 != 0) fail("odd number of arguments for Hash");
  Record hash(c.arena, {});
  for (size_t i = 0; c.has(i); i += 2) hash.append(c[i].to_str(), c[i + 1].stored(c.arena));
  return object_of(hash.fields());
}

Object fetch(const Call& c) {
  if (const Value* value = find_key(c.self.value(), c[0])) return *value;
  if (!c.has(1)) fail("key not found: \"{}\"", printable(to_text(c[0].stored(c.arena))));
  return c[1].stored(c.arena);
}

Object keys(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (const Field& field : fields(c)) out.push_back(Value::text(field.key));
  });
}

Object values(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (const Field& field : fields(c)) out.push_back(field.value);
  });
}

Object values_at(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (const Object& key : c.arguments) out.push_back(field_of(c.self.value(), key));
  });
}

/// With no arguments this is a copy.
Object merge(const Call& c) {
  Record hash(c.arena, {}, c.self.value());
  for (const Object& other : c.arguments) {
    for (const Field& field : other.to_hash()) hash.append(field.key, field.value);
  }
  return c.has(0) ? object_of(hash.fields()) : hash.object();
}

Object slice_hash(const Call& c) {
  Record hash(c.arena, {});
  for (const Object& key : c.arguments) {
    if (const Value* value = find_key(c.self.value(), key)) hash.set(key.to_str(), *value);
  }
  return hash.object();
}

Object except(const Call& c) {
  Record hash(c.arena, {}, c.self.value());
  for (const Object& key : c.arguments) {
    if (key.is(Type::String)) hash.remove(key.to_str());
  }
  return hash.object();
}

Object compact_hash(const Call& c) {
  Record hash(c.arena, {});
  for (const Field& field : fields(c)) {
    if (!field.value.is_null()) hash.append(field.key, field.value);
  }
  return hash.object();
}

Object covers(const Call& c) {
  if (!c[0].is(kNumeric | Type::EventTime | Type::Rational)) return boolean(false);
  const Range& range = c.self.as<Range>();
  return boolean(compare(c[0], integer(range.first)).value_or(-1) >= 0 &&
                 compare(c[0], integer(range.last)).value_or(1) < (range.excludes_last ? 0 : 1));
}

Object covers_range(const Call& c) {
  if (!c[0].is(Type::Range)) return covers(c);
  const auto last_of = [](const Range& range) { return Wide{range.last} - (range.excludes_last ? 1 : 0); };
  const Range& outer = c.self.as<Range>();
  const Range& inner = c[0].as<Range>();
  return boolean(inner.first >= outer.first && inner.first <= last_of(inner) && last_of(inner) <= last_of(outer));
}

}  // namespace

Value field_of(const Value& hash, const Object& key) {
  const Value* value = find_key(hash, key);
  return value != nullptr ? *value : Value();
}

Value flattened(std::span<const Value> items, int64_t levels, Arena& arena) {
  return build_array(arena, [&](std::vector<Value>& out) { append_flat(out, items, levels); }).value();
}

Value hash_of_pairs(std::span<const Value> pairs, Arena& arena) {
  Record hash(arena, {});
  for (const Value& pair : pairs) {
    if (!pair.is_array() || pair.items().size() != 2) fail("wrong element type (expected a pair)");
    hash.append(Object(pair.items()[0]).to_str(), pair.items()[1]);
  }
  return object_of(hash.fields());
}

std::optional<Slice> slice_of(size_t size, const Call& call) {
  const auto whole = static_cast<int64_t>(size);
  const auto from_start = [&](int64_t index) { return index == INT64_MIN ? 0 : index < 0 ? index + whole : index; };
  const int64_t start = from_start(call.has(1) ? call[0].to_int() : call[0].as<Range>().first);
  int64_t length = call.has(1) ? call[1].to_int() : 0;
  if (start < 0 || start > whole || length < 0) return std::nullopt;
  if (!call.has(1)) {
    const Range& range = call[0].as<Range>();
    length = std::clamp<int64_t>(from_start(range.last), -1, whole) + (range.excludes_last ? 0 : 1) - start;
  }
  return Slice{static_cast<size_t>(start), static_cast<size_t>(std::clamp<int64_t>(length, 0, whole - start))};
}

void define_collection_methods(MethodTables& tables) {
  tables.define(Type::Array | Type::Hash, {{"dig", {1, Arity::kMany}, kData, dig}});
  tables.define(Type::Array,
                {
                    {"[] slice", {1, 2}, kData, index_array},
                    {"first", {0, 1}, kData, first},
                    {"last", {0, 1}, kData, last},
                    {"take", 1, Type::Array, first},
                    {"drop", 1, Type::Array, drop},
                    {"length size", 0, Type::Integer, [](const Call& c) { return count(items(c).size()); }},
                    {"empty?", 0, Type::Boolean, [](const Call& c) { return boolean(items(c).empty()); }},
                    {"include?", 1, Type::Boolean, [](const Call& c) { return boolean(includes(items(c), c[0])); }},
                    {"join", {0, 1}, Type::String, join_items},
                    {"+", {1, Arity::kMany}, Type::Array, concatenate_items},
                    {"compact", 0, Type::Array, compact_array},
                    {"reverse", 0, Type::Array, reverse_items},
                    {"to_a", 0, Type::Array, [](const Call& c) { return c.self; }},
                    {"to_h", 0, Type::Hash, [](const Call& c) -> Object { return hash_of_pairs(items(c), c.arena); }},
                    {"-", 1, Type::Array, difference},
                    {kWithItems, {0, Arity::kMany}, Type::Array, with_items},
                    {"flatten", {0, 1}, Type::Array, flatten},
                    {"index", 1, Type::Integer | Type::Nil, index_of_item},
                    {"zip", {0, Arity::kMany}, Type::Array, zip},
                });
  tables.define(Type::Hash,
                {
                    {"[]", 1, kData, [](const Call& c) -> Object { return field_of(c.self.value(), c[0]); }},
                    {"fetch", {1, 2}, kData, fetch},
                    {"key? has_key? include? member?", 1, Type::Boolean,
                     [](const Call& c) { return boolean(find_key(c.self.value(), c[0]) != nullptr); }},
                    {"length size", 0, Type::Integer, [](const Call& c) { return count(fields(c).size()); }},
                    {"empty?", 0, Type::Boolean, [](const Call& c) { return boolean(fields(c).empty()); }},
                    {"keys", 0, Type::Array, keys},
                    {"values", 0, Type::Array, values},
                    {"values_at", {0, Arity::kMany}, Type::Array, values_at},
                    {"merge", {0, Arity::kMany}, Type::Hash, merge},
                    {"slice", {0, Arity::kMany}, Type::Hash, slice_hash},
                    {"except", {0, Arity::kMany}, Type::Hash, except},
                    {"compact", 0, Type::Hash, compact_hash},
                    {"to_h dup clone freeze itself", 0, Type::Hash, merge},
                    {"value? has_value?", 1, Type::Boolean,
                     [](const Call& c) { return boolean(includes(values(c).to_ary(), c[0])); }},
                });
  tables.define(Type::Class, {{"[]", {0, Arity::kMany}, Type::Hash, hash_from}});
  tables.define(Type::Kernel, {{"Array", 1, Type::Array,
                                [](const Call& c) -> Object { return Value::array(as_array(c[0], c.arena)); }}});
  tables.define(Type::Range, {{"include? ===", 1, Type::Boolean, covers}, {"cover?", 1, Type::Boolean, covers_range}});
}

}  // namespace lagline::ruby
