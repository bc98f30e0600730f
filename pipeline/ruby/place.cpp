#include "pipeline/ruby/place.h"

#include <algorithm>

#include "pipeline/ruby/methods/call.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

Value child_of(const Value& container, const Value& key) {
  if (container.is_object()) return field_of(container, key);
  if (container.is_array()) return item_of(container.items(), Object(key).to_int());
  fail_undefined("[]", Object(container).type());
}

/// A copy of `container` in which `path` leads to `value`.
Value with_value(const Value& container, std::span<const Value> path, const Value& value, Arena& arena) {
  if (path.empty()) return value;
  if (!container.is_object() && !container.is_array()) {
    fail_undefined(path.size() == 1 ? "[]=" : "[]", Object(container).type());
  }
  const Value child = with_value(child_of(container, path[0]), path.subspan(1), value, arena);
  if (container.is_object()) {
    Record copy(arena, {}, container);
    copy.set(Object(path[0]).to_str(), child);
    return copy.object();
  }
  const std::span<Value> copy = arena.copy(container.items());
  const int64_t index = Object(path[0]).to_int();
  if (index < -std::ssize(copy) || index >= std::ssize(copy)) fail("index {} is outside the array", index);
  copy[floor_mod(index, std::ssize(copy))] = child;
  return Value::array(copy);
}

/// A Place, in one evaluation.
struct ResolvedPlace {
  enum class WriteMode { Replacing, InPlace };

  [[nodiscard]] Value root() const {
    return slot ? context.locals[*slot].stored(context.arena()) : context.record.object();
  }

  [[nodiscard]] Value get() const {
    Value found = root();
    for (const Value& key : path) found = child_of(found, key);
    return found;
  }

  void set(const Value& value, WriteMode way) const {
    if (slot) {
      context.locals[*slot] = with_value(root(), path, value, context.arena());
    } else if (path.empty()) {
      context.record.assign(value);
    } else {
      const std::string_view key = Object(path[0]).to_str();
      const Value before = field_of(root(), path[0]);
      const Value after = with_value(before, path.subspan(1), value, context.arena());
      context.record.set(key, after);
      if (way == WriteMode::InPlace || path.size() > 1) change_shallow_copy(key, before, after);
    }
  }

  void change_shallow_copy(std::string_view key, const Value& before, const Value& after) const {
    const Value* shared = context.shallow_copy != nullptr ? context.shallow_copy->find(key) : nullptr;
    if (shared != nullptr && *shared == before) context.shallow_copy->set(key, after);
  }

  [[nodiscard]] Value erase(const Value& key) const {
    const Value container = get();
    // Strings have a delete too, which takes out characters and changes nothing.
    if (container.is_text()) return without_characters(container.as_text(), Object(key).to_str(), context.arena());
    if (!container.is_object()) fail_undefined("delete", Object(container).type());

    if (!key.is_text()) return {};
    const Value deleted = field_of(container, key);
    if (!slot && path.empty()) {
      context.record.remove(key.as_text());
    } else {
      Record copy(context.arena(), {}, container);
      copy.remove(key.as_text());
      set(copy.object(), WriteMode::InPlace);
    }
    return deleted;
  }

  const Context& context;
  std::optional<size_t> slot;
  std::span<const Value> path;
};

}  // namespace

Place::Place() : root_(make_node(Type::Hash, [](const Context& context) { return context.record.object(); })) {}

void Place::descend(NodePtr key, const Location& at) {
  keys_.push_back(std::move(key));
  brackets_.push_back(at);
}

void Place::remember_keys(Names& names, Nodes& prologue) {
  for (NodePtr& key : keys_) key = names.remember(key, prologue);
}

NodePtr Place::read() const {
  NodePtr found = root_;
  for (size_t i = 0; i < keys_.size(); ++i) found = node::call(found, {"[]", brackets_[i]}, {keys_[i]});
  return found;
}

NodePtr Place::assign(NodePtr value, const Location& at) const {
  const TypeSet type = value->type();
  return make_node(type, [slot = slot_, keys = keys_, value = std::move(value), at](const Context& context) {
    const ResolvedPlace found{context, slot, evaluate_each(keys, context)};
    const Object assigned = value->evaluate(context);
    located_at(at, [&] { found.set(assigned.stored(context.arena()), ResolvedPlace::WriteMode::Replacing); });
    return assigned;
  });
}

NodePtr Place::change(NodePtr copy, const MutatingMethod& how, const Location& at) const {
  if (is_whole_record() && copy->type() != Type::Hash) fail_at(at, "undefined method '{}' for Hash", how.name);
  const TypeSet type = copy->type() | Type::Nil;
  return make_node(type, [slot = slot_, keys = keys_, copy = std::move(copy), how, at](const Context& context) {
    const ResolvedPlace found{context, slot, evaluate_each(keys, context)};
    const Value changed = copy->evaluate(context).stored(context.arena());
    return located_at(at, [&] {
      if (how.nil_if_unchanged && changed == found.get()) return Value();
      found.set(changed, ResolvedPlace::WriteMode::InPlace);
      return changed;
    });
  });
}

NodePtr Place::erase(NodePtr key, const Location& at) const {
  return make_node(kData, [slot = slot_, keys = keys_, key = std::move(key), at](const Context& context) {
    const ResolvedPlace found{context, slot, evaluate_each(keys, context)};
    return located_at(at, [&] { return found.erase(key->evaluate(context).stored(context.arena())); });
  });
}

}  // namespace lagline::ruby
