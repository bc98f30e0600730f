#include "formats/ruby/nodes.h"

#include <algorithm>

#include "formats/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

class Literal final : public Node {
 public:
  Literal(const Object& object, std::shared_ptr<const void> viewed)
      : Node(object.type()), object_(object), viewed_(std::move(viewed)) {}

  [[nodiscard]] const Object* literal() const override { return &object_; }
  Object evaluate(const Context& /*context*/) const override { return object_; }

 private:
  Object object_;
  std::shared_ptr<const void> viewed_;
};

template <class Compiled>
NodePtr literal_of(Compiled compiled) {
  auto owned = std::make_shared<const Compiled>(std::move(compiled));
  return std::make_shared<Literal>(Object(owned.get()), owned);
}

/// A node that runs `evaluate`, whose captures are its children.
template <class Evaluate>
NodePtr make_node(TypeSet type, Evaluate evaluate) {
  class Closure final : public Node {
   public:
    Closure(TypeSet result, Evaluate body) : Node(result), body_(std::move(body)) {}
    Object evaluate(const Context& context) const override { return body_(context); }

   private:
    Evaluate body_;
  };
  return std::make_shared<Closure>(type, std::move(evaluate));
}

std::span<const Value> evaluate_each(const Nodes& nodes, const Context& context) {
  Value* values = context.arena().allocate<Value>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::construct_at(values + i, nodes[i]->evaluate(context).stored(context.arena()));
  }
  return {values, nodes.size()};
}

Value child_of(const Value& container, const Value& key) {
  if (container.is_object()) return field_of(container, key);
  if (container.is_array()) return item_of(container.items(), Object(key).to_int());
  fail_undefined("[]", Object(container).type());
}

/// A copy of `container` in which `path` leads to `value`. Other records may share the original.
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

void set_in(Record& record, std::span<const Value> path, const Value& value) {
  const std::string_view key = Object(path[0]).to_str();
  record.set(key, with_value(field_of(record.object(), path[0]), path.subspan(1), value, record.arena()));
}

Value delete_in(Record& record, std::span<const Value> path) {
  const Value& key = path.back();
  path = path.first(path.size() - 1);
  Value container = record.object();
  for (const Value& step : path) container = child_of(container, step);
  // Strings have a delete too, which takes out characters and changes nothing.
  if (container.is_text()) return without_characters(container.as_text(), Object(key).to_str(), record.arena());
  if (!container.is_object()) fail_undefined("delete", Object(container).type());

  if (!key.is_text()) return {};
  const Value deleted = field_of(container, key);
  if (path.empty()) {
    record.remove(key.as_text());
  } else {
    Record copy(record.arena(), {}, container);
    copy.remove(key.as_text());
    set_in(record, path, copy.object());
  }
  return deleted;
}

}  // namespace

namespace node {

NodePtr literal(const Object& object) { return std::make_shared<Literal>(object, nullptr); }

NodePtr string(std::string text) {
  auto owned = std::make_shared<const std::string>(std::move(text));
  return std::make_shared<Literal>(Value::text(*owned), owned);
}

NodePtr regexp(Regex regex) { return literal_of(std::move(regex)); }
NodePtr strftime_format(std::string_view format) { return literal_of(Strftime(format)); }
NodePtr strptime_format(std::string_view format) { return literal_of(Strptime(format)); }

NodePtr interpolation(Nodes parts) {
  if (parts.size() == 1 && parts[0]->type() == Type::String) return parts[0];
  return make_node(Type::String, [parts = std::move(parts)](const Context& context) {
    return build_string(context.arena(), [&](std::string& out) {
      for (const NodePtr& part : parts) part->evaluate(context).append_to_s(out);
    });
  });
}

NodePtr array(Nodes items) {
  return make_node(Type::Array, [items = std::move(items)](const Context& context) {
    return Value::array(evaluate_each(items, context));
  });
}

NodePtr hash(Nodes keys, Nodes values) {
  return make_node(Type::Hash, [keys = std::move(keys), values = std::move(values)](const Context& context) {
    Record fields(context.arena(), {});
    for (size_t i = 0; i < keys.size(); ++i) {
      const std::string_view key = keys[i]->evaluate(context).to_str();
      fields.set(key, values[i]->evaluate(context).stored(context.arena()));
    }
    return fields.object();
  });
}

NodePtr range(NodePtr first, NodePtr last, bool excludes_last) {
  const auto bound = [](const Object& end, int64_t if_open) {
    if (!end.is(Type::Integer | Type::Nil)) fail("bad value for range: {}", name_of(end.type()));
    return end.is(Type::Nil) ? if_open : end.to_int();
  };
  return make_node(Type::Range, [=, first = std::move(first), last = std::move(last)](const Context& context) {
    return Range{bound(first->evaluate(context), INT64_MIN), bound(last->evaluate(context), INT64_MAX), excludes_last};
  });
}

NodePtr variable(const Variable& variable) { return make_node(variable.type, variable.read); }

NodePtr local(size_t slot, TypeSet type) {
  return make_node(type, [slot](const Context& context) { return context.locals[slot]; });
}

NodePtr set_local(size_t slot, NodePtr value) {
  const TypeSet type = value->type();
  return make_node(type, [slot, value = std::move(value)](const Context& context) {
    return context.locals[slot] = value->evaluate(context);
  });
}

NodePtr sequence(Nodes statements) {
  if (statements.size() <= 1) return statements.empty() ? literal({}) : statements[0];
  const TypeSet type = statements.back()->type();
  return make_node(type, [statements = std::move(statements)](const Context& context) {
    Object last;
    for (const NodePtr& statement : statements) last = statement->evaluate(context);
    return last;
  });
}

NodePtr conditional(NodePtr condition, NodePtr then, NodePtr otherwise) {
  const TypeSet type = then->type() | otherwise->type();
  return make_node(type, [condition = std::move(condition), then = std::move(then),
                          otherwise = std::move(otherwise)](const Context& context) {
    return (condition->evaluate(context).truthy() ? then : otherwise)->evaluate(context);
  });
}

NodePtr either(NodePtr left, NodePtr right) {
  const TypeSet type = left->type().without(Type::Nil) | right->type();
  return make_node(type, [left = std::move(left), right = std::move(right)](const Context& context) {
    const Object first = left->evaluate(context);
    return first.truthy() ? first : right->evaluate(context);
  });
}

NodePtr both(NodePtr left, NodePtr right) {
  const TypeSet type = Type::Nil | Type::Boolean | right->type();
  return make_node(type, [left = std::move(left), right = std::move(right)](const Context& context) {
    const Object first = left->evaluate(context);
    return first.truthy() ? right->evaluate(context) : first;
  });
}

NodePtr rescue(NodePtr body, NodePtr fallback) {
  const TypeSet type = body->type() | fallback->type();
  return make_node(type, [body = std::move(body), fallback = std::move(fallback)](const Context& context) {
    try {
      return body->evaluate(context);
    } catch (const Error&) {
      return fallback->evaluate(context);
    }
  });
}

NodePtr call(NodePtr receiver, const CallSite& site, Nodes arguments) {
  const TypeSet skipped = site.skips_nil ? Type::Nil : TypeSet();
  Dispatch dispatch;
  located_at(site.at, [&] {
    dispatch = bind_method(receiver->type().without(skipped), site.name, arguments.size());
    if (!dispatch.compile_last || arguments.empty()) return;
    const Object* last = arguments.back()->literal();
    if (last != nullptr && last->is(Type::String)) arguments.back() = dispatch.compile_last(last->to_str());
  });
  return make_node(dispatch.result | skipped, [receiver = std::move(receiver), site, arguments = std::move(arguments),
                                               methods = dispatch.by_receiver](const Context& context) {
    const Object self = receiver->evaluate(context);
    if (site.skips_nil && self.is(Type::Nil)) return self;
    std::array<Object, 2> few;
    Object* values = arguments.size() <= few.size() ? few.data() : context.arena().allocate<Object>(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) std::construct_at(values + i, arguments[i]->evaluate(context));
    return located_at(site.at, [&] {
      const Method* method = methods[static_cast<size_t>(self.type())];
      if (method == nullptr) fail_undefined(site.name, self.type());
      method->arity.check(site.name, arguments.size());
      return method->invoke({self, {values, arguments.size()}, context.arena(), context.world});
    });
  });
}

NodePtr record_view() {
  return make_node(Type::Hash, [](const Context& context) { return context.record.object(); });
}

NodePtr set_field(Nodes path, NodePtr value, const Location& at) {
  const TypeSet type = value->type();
  return make_node(type, [path = std::move(path), value = std::move(value), at](const Context& context) {
    const std::span<const Value> keys = evaluate_each(path, context);
    const Object assigned = value->evaluate(context);
    located_at(at, [&] { set_in(context.record, keys, assigned.stored(context.arena())); });
    return assigned;
  });
}

NodePtr delete_field(Nodes path, const Location& at) {
  return make_node(kData, [path = std::move(path), at](const Context& context) {
    return located_at(at, [&] { return delete_in(context.record, evaluate_each(path, context)); });
  });
}

}  // namespace node
}  // namespace lagline::ruby
