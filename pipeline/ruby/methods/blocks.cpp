// The methods that walk through a collection, most of them with a block.
#include <algorithm>
#include <cmath>

#include "formats/json_quick.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kSequences = Type::Array | Type::Range;
constexpr TypeSet kCollections = kSequences | Type::Hash | Type::AddressList;
constexpr int64_t kLongestRange = 1'000'000;

std::span<Value> new_values(size_t size, Arena& arena) {
  StepBudget::spend(size);
  const std::span<Value> values(arena.allocate<Value>(size), size);
  std::uninitialized_value_construct(values.begin(), values.end());
  return values;
}

std::span<const Value> numbers_in(const Range& range, Arena& arena) {
  const Wide size = Wide{range.last} - range.first + (range.excludes_last ? 0 : 1);
  if (size > kLongestRange) fail("cannot walk through more than {} numbers", kLongestRange);
  const std::span<Value> numbers = new_values(size < 0 ? 0 : static_cast<size_t>(size), arena);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = Value::integer(range.first + i);
  return numbers;
}

std::span<const Value> pairs_in(std::span<const Field> fields, Arena& arena) {
  const std::span<Value> pairs = new_values(fields.size(), arena);
  std::ranges::transform(fields, pairs.begin(), [&](const Field& field) {
    return Value::array(arena.copy<Value>(std::array{Value::text(field.key), field.value}));
  });
  return pairs;
}

/// What the receiver holds. For a Hash, that is pairs.
std::span<const Value> elements(const Call& c) {
  return c.self.is(Type::AddressList) ? c.self.value().items() : as_array(c.self, c.arena);
}

Object as_object(const Call& c, const Value& element) {
  return c.self.is(Type::AddressList) ? Object(Type::Addrinfo, element) : element;
}

/// With a block, what it makes of an element; without, the element.
template <Form With>
Object seen(const Call& c, const Value& element) {
  return With == Form::WithBlock ? c.block(as_object(c, element)) : as_object(c, element);
}

template <Form With = Form::WithBlock>
std::span<Value> results(const Call& c, std::span<const Value> all) {
  const std::span<Value> out = new_values(all.size(), c.arena);
  for (size_t i = 0; i < all.size(); ++i) out[i] = seen<With>(c, all[i]).stored(c.arena);
  return out;
}

Object each(const Call& c) {
  for (const Value& element : elements(c)) c.block(as_object(c, element));
  return c.self;
}

Object each_with_index(const Call& c) {
  size_t index = 0;
  for (const Value& element : elements(c)) c.block(as_object(c, element), count(index++));
  return c.self;
}

/// What each_with_index would hand to a block, for a chain such as each_with_index.map.
Object with_indexes(const Call& c) {
  const std::span<Value> all = c.arena.copy(elements(c));
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = Value::array(c.arena.copy<Value>(std::array{all[i], Value::count(i)}));
  return Value::array(all);
}

Object each_with_object(const Call& c) {
  Object filled = c[0];
  for (const Value& element : elements(c)) {
    c.block(as_object(c, element), filled);
    filled = c.block.after_changes(filled);
  }
  return filled;
}

Object times(const Call& c) {
  for (const Value& number : numbers_in({0, c.self.to_int(), true}, c.arena)) c.block(number);
  return c.self;
}

Object map(const Call& c) { return Value::array(results(c, elements(c))); }
Object flat_map(const Call& c) { return flattened(results(c, elements(c)), 1, c.arena); }
Object map_to_hash(const Call& c) { return hash_of_pairs(results(c, elements(c)), c.arena); }

Object filter_map(const Call& c) {
  const std::span<Value> all = results(c, elements(c));
  const auto end = std::remove_if(all.begin(), all.end(), [](const Value& each) { return !Object(each).truthy(); });
  return Value::array({all.begin(), end});
}

template <bool Wanted>
Object select_elements(const Call& c) {
  const std::span<Value> all = c.arena.copy(elements(c));
  size_t kept = 0;
  for (const Value& element : all) {
    if (c.block(as_object(c, element)).truthy() == Wanted) all[kept++] = element;
  }
  return {c.self.is(Type::AddressList) ? Type::AddressList : Type::Array, Value::array(all.first(kept))};
}

template <bool Wanted>
Object select_fields(const Call& c) {
  Record hash(c.arena, {});
  for (const Field& field : c.self.to_hash()) {
    if (c.block(string(field.key), field.value).truthy() == Wanted) hash.append(field.key, field.value);
  }
  return hash.object();
}

Object find(const Call& c) {
  for (const Value& element : elements(c)) {
    if (c.block(as_object(c, element)).truthy()) return as_object(c, element);
  }
  return {};
}

Object find_index(const Call& c) {
  const std::span<const Value> all = elements(c);
  const auto found = std::ranges::find_if(all, [&](const Value& each) { return c.block(each).truthy(); });
  return found == all.end() ? Object() : integer(found - all.begin());
}

/// Gives `IfFound` as soon as an element counts as `Sought`.
template <Form With, bool Sought, bool IfFound>
Object search(const Call& c) {
  for (const Value& element : elements(c)) {
    const Object verdict = c.has(0) ? operate(c[0], "===", element, c) : seen<With>(c, element);
    if (verdict.truthy() == Sought) return boolean(IfFound);
  }
  return boolean(!IfFound);
}

Object count_chosen(const Call& c) {
  return integer(
      std::ranges::count_if(elements(c), [&](const Value& each) { return c.block(as_object(c, each)).truthy(); }));
}

Object count_equal(const Call& c) {
  return integer(std::ranges::count_if(elements(c), [&](const Value& each) { return !c.has(0) || equal(each, c[0]); }));
}

Object inject(const Call& c) {
  const std::span<const Value> all = elements(c);
  Object total = c.has(0) ? c[0] : item_of(all, 0);
  for (size_t i = c.has(0) ? 0 : 1; i < all.size(); ++i) total = c.block(total, all[i]);
  return total;
}

/// Floats are added with Kahan and Babuska's correction, as in Ruby.
template <Form With>
Object sum(const Call& c) {
  Object total = c.has(0) ? c[0] : integer(0);
  double lost = 0;
  for (const Value& element : elements(c)) {
    const Object item = seen<With>(c, element);
    const Object next = operate(total, "+", item, c);
    if (next.is(Type::Float) && std::isfinite(next.to_float())) {
      const double a = total.to_float();
      const double b = item.to_float();
      lost += std::fabs(a) >= std::fabs(b) ? a - next.to_float() + b : b - next.to_float() + a;
    }
    total = next;
  }
  return lost != 0 ? real(total.to_float() + lost) : total;
}

/// What puts elements in order: they themselves, a block that gives a key for each, or a block that compares two.
enum class Order { Natural, ByKey, ByComparison };

template <Order By>
class Ranking {
 public:
  explicit Ranking(const Call& c) : c_(c), all_(elements(c)), keys_(By == Order::ByKey ? results(c, all_) : all_) {}

  /// With a `sign` of 1 the greatest comes first.
  [[nodiscard]] std::span<Value> sorted(int sign) const {
    std::span<Value> order = c_.arena.copy(numbers_in({0, std::ssize(all_), true}, c_.arena));
    std::span<Value> merged = new_values(order.size(), c_.arena);
    const auto precedes = [&](const Value& a, const Value& b) {
      return compared(a.as_integer(), b.as_integer()) * sign > 0;
    };
    // If a block gives no consistent order, the standard sorts may read out of bounds. A merge sort cannot.
    for (size_t run = 1; run < order.size(); run *= 2) {
      for (size_t start = 0; start < order.size(); start += 2 * run) {
        const auto at = [&](size_t index) { return order.data() + std::min(index, order.size()); };
        std::merge(at(start), at(start + run), at(start + run), at(start + 2 * run), merged.data() + start, precedes);
      }
      std::swap(order, merged);
    }
    for (Value& each : order) each = all_[each.as_integer()];
    return order;
  }

  [[nodiscard]] Value first(int sign) const {
    size_t best = 0;
    for (size_t i = 1; i < all_.size(); ++i) best = compared(i, best) * sign > 0 ? i : best;
    return item_of(all_, static_cast<int64_t>(best));
  }

 private:
  [[nodiscard]] int compared(size_t a, size_t b) const {
    return By == Order::ByComparison ? must_compare(c_.block(all_[a], all_[b]), integer(0))
                                     : must_compare(keys_[a], keys_[b]);
  }

  const Call& c_;
  std::span<const Value> all_;
  std::span<const Value> keys_;
};

template <Order By>
Object sorted(const Call& c) {
  return Value::array(Ranking<By>(c).sorted(-1));
}

/// The least or the greatest element, or an array of so many.
template <Order By, int Sign>
Object extreme(const Call& c) {
  if (!c.has(0) || c[0].is(Type::Nil)) return Ranking<By>(c).first(Sign);
  if (c[0].to_int() < 0) fail("negative size");
  const std::span<Value> all = Ranking<By>(c).sorted(Sign);
  return Value::array(all.first(std::min<size_t>(c[0].to_int(), all.size())));
}

template <Form With>
Object unique(const Call& c) {
  const std::span<Value> all = c.arena.copy(elements(c));
  const std::span<Value> keys = results<With>(c, all);
  size_t kept = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    StepBudget::spend(kept);
    if (std::ranges::count(keys.first(kept), keys[i]) != 0) continue;
    keys[kept] = keys[i];
    all[kept++] = all[i];
  }
  return Value::array(all.first(kept));
}

/// The argument, if there is one, gives the new names of some keys.
template <Form With>
Object transform_keys(const Call& c) {
  const Value names = Value::object(c.has(0) ? c[0].to_hash() : std::span<const Field>());
  Record hash(c.arena, {});
  for (const Field& field : c.self.to_hash()) {
    const Value* name = names.find(field.key);
    hash.append((name != nullptr ? *name : seen<With>(c, Value::text(field.key))).to_str(), field.value);
  }
  return object_of(hash.fields());
}

/// The block decides for a key that both hashes have.
Object merge_by_block(const Call& c) {
  Record hash(c.arena, {}, c.self.value());
  for (const Object& other : c.arguments) {
    for (const Field& field : other.to_hash()) {
      StepBudget::spend(hash.fields().size());
      const Value* old = hash.find(field.key);
      hash.set(field.key, old != nullptr
                              ? c.block.run(std::array<Object, 3>{string(field.key), *old, field.value}).stored(c.arena)
                              : field.value);
    }
  }
  return hash.object();
}

Object transform_values(const Call& c) {
  Record hash(c.arena, {});
  for (const Field& field : c.self.to_hash()) hash.append(field.key, c.block(field.value).stored(c.arena));
  return hash.object();
}

Object each_key(const Call& c) {
  for (const Field& field : c.self.to_hash()) c.block(string(field.key));
  return c.self;
}

Object fetch_or_yield(const Call& c) {
  const Value* value = c[0].is(Type::String) ? c.self.value().find(c[0].to_str()) : nullptr;
  return value != nullptr ? *value : c.block(c[0]);
}

Object tap(const Call& c) {
  c.block(c.self);
  return c.block.after_changes(c.self);
}

template <Form With>
void define_in_both_forms(MethodTables& tables) {
  constexpr Order kOrder = With == Form::Plain ? Order::Natural : Order::ByComparison;
  tables.define(Type::Hash, {{"transform_keys", {With == Form::Plain ? 1 : 0, 1}, Type::Hash, transform_keys<With>}},
                With);
  tables.define(kCollections,
                {
                    {"any?", {0, 1}, Type::Boolean, search<With, true, true>},
                    {"none?", {0, 1}, Type::Boolean, search<With, true, false>},
                    {"all?", {0, 1}, Type::Boolean, search<With, false, false>},
                },
                With);
  tables.define(kSequences | Type::Hash,
                {
                    {"sum", {0, 1}, kStorable, sum<With>},
                    {"uniq", 0, Type::Array, unique<With>},
                    {"sort", 0, Type::Array, sorted<kOrder>},
                    {"min", {0, 1}, kData, extreme<kOrder, -1>},
                    {"max", {0, 1}, kData, extreme<kOrder, 1>},
                },
                With);
}

}  // namespace

std::span<const Value> as_array(const Object& object, Arena& arena) {
  if (object.is(Type::Array)) return object.to_ary();
  if (object.is(Type::Range)) return numbers_in(object.as<Range>(), arena);
  if (object.is(Type::Hash)) return pairs_in(object.to_hash(), arena);
  if (object.is(Type::Nil)) return {};
  return arena.copy<Value>(std::array{object.stored(arena)});
}

TypeSet yielded_by(TypeSet receivers, std::string_view name) {
  if (name == "tap" || name == "then") return receivers;
  if (name == "match") return Type::MatchData;
  if (name == "inject" || name == "reduce") return kStorable;
  return receivers == Type::AddressList          ? Type::Addrinfo
         : receivers.contains(Type::AddressList) ? kData | Type::Addrinfo
                                                 : kData;
}

void define_block_methods(MethodTables& tables) {
  define_in_both_forms<Form::Plain>(tables);
  define_in_both_forms<Form::WithBlock>(tables);
  tables.define(kSequences | Type::Hash,
                {
                    {"count", {0, 1}, Type::Integer, count_equal},
                    {"each_with_index", 0, Type::Array, with_indexes},
                    {"to_a", 0, Type::Array, [](const Call& c) -> Object { return Value::array(elements(c)); }},
                });
  kStorable.for_each([&](Type type) { tables.define_with_block(type, {{"tap", 0, type, tap}}); });
  tables.define_with_block(kStorable, {{"then", 0, kStorable, [](const Call& c) { return c.block(c.self); }}});
  kCollections.for_each([&](Type type) {
    tables.define_with_block(type, {{"each", 0, type, each}, {"each_with_index", 0, type, each_with_index}});
  });
  tables.define_with_block(kCollections, {
                                             {"map collect", 0, Type::Array, map},
                                             {"flat_map", 0, Type::Array, flat_map},
                                             {"filter_map", 0, Type::Array, filter_map},
                                             {"to_h", 0, Type::Hash, map_to_hash},
                                             {"count", 0, Type::Integer, count_chosen},
                                             {"each_with_object", 1, kStorable, each_with_object},
                                         });
  tables.define_with_block(kSequences | Type::Hash, {
                                                        {"find detect", 0, kData, find},
                                                        {"inject reduce", {0, 1}, kStorable, inject},
                                                        {"sort_by", 0, Type::Array, sorted<Order::ByKey>},
                                                        {"min_by", {0, 1}, kData, extreme<Order::ByKey, -1>},
                                                        {"max_by", {0, 1}, kData, extreme<Order::ByKey, 1>},
                                                    });
  tables.define_with_block(kSequences, {
                                           {"select filter find_all", 0, Type::Array, select_elements<true>},
                                           {"reject", 0, Type::Array, select_elements<false>},
                                       });
  tables.define_with_block(Type::AddressList,
                           {
                               {"find detect", 0, Type::Addrinfo | Type::Nil, find},
                               {"select filter find_all", 0, Type::AddressList, select_elements<true>},
                               {"reject", 0, Type::AddressList, select_elements<false>},
                           });
  tables.define_with_block(Type::Hash, {
                                           {"select filter", 0, Type::Hash, select_fields<true>},
                                           {"reject", 0, Type::Hash, select_fields<false>},
                                           {"each_pair", 0, Type::Hash, each},
                                           {"each_key", 0, Type::Hash, each_key},
                                           {"merge", {0, Arity::kMany}, Type::Hash, merge_by_block},
                                           {"transform_values", 0, Type::Hash, transform_values},
                                           {"fetch", 1, kStorable, fetch_or_yield},
                                       });
  tables.define_with_block(Type::Array, {{"index", 0, Type::Integer | Type::Nil, find_index}});
  tables.define(Type::Integer, {{"times", 0, Type::Array, [](const Call& c) -> Object {
                                   return Value::array(numbers_in({0, c.self.to_int(), true}, c.arena));
                                 }}});
  tables.define_with_block(Type::Integer, {{"times", 0, Type::Integer, times}});
}

}  // namespace lagline::ruby
