#include "pipeline/ruby/runtime/nodes.h"

#include <algorithm>

namespace lagline::ruby {
namespace {

class Literal final : public Node {
 public:
  Literal(const Object& object, std::shared_ptr<const void> prepared_code)
      : Node(object.type()), object_(object), viewed_(std::move(prepared_code)) {}

  [[nodiscard]] const Object* literal() const override { return &object_; }
  Object evaluate(const Context& /*context*/) const override { return object_; }

 private:
  Object object_;
  std::shared_ptr<const void> viewed_;
};

struct Unsupported : Error {
  explicit Unsupported(const Error& error) : Error(error) {}
};

template <class Compiled>
NodePtr literal_of(Compiled compiled) {
  auto owned = std::make_shared<const Compiled>(std::move(compiled));
  return std::make_shared<Literal>(Object(owned.get()), owned);
}

}  // namespace

std::span<const Value> evaluate_each(const Nodes& nodes, const Context& context) {
  Value* values = context.arena().allocate<Value>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::construct_at(values + i, nodes[i]->evaluate(context).stored(context.arena()));
  }
  return {values, nodes.size()};
}

Object Block::operator()(const Object& argument) const {
  if (code_.parameter_count < 2 || !argument.is(Type::Array)) return run({&argument, 1});
  start_round();
  for (size_t i = 0; i < code_.parameter_count; ++i) locals()[i] = item_of(argument.to_ary(), static_cast<int64_t>(i));
  return code_.body->evaluate(context_);
}

Object Block::operator()(const Object& first, const Object& second) const { return run(std::array{first, second}); }

Object Block::after_changes(const Object& last_argument) const {
  return code_.changes_last_parameter ? locals()[code_.parameter_count - 1] : last_argument;
}

Object Block::run(std::span<const Object> arguments) const {
  start_round();
  std::ranges::copy(arguments.first(std::min(arguments.size(), code_.parameter_count)), locals().begin());
  return code_.body->evaluate(context_);
}

void Block::start_round() const {
  StepBudget::spend(StepBudget::kStepsInRound);
  if (context_.arena().bytes_held() > bytes_before_ + kMaxBytes) {
    fail("the block uses more than {} MiB", kMaxBytes >> 20);
  }
  std::ranges::fill(locals(), Object());
}

namespace node {

NodePtr literal(const Object& object, std::shared_ptr<const void> prepared_code) {
  return std::make_shared<Literal>(object, std::move(prepared_code));
}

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
      for (const NodePtr& part : parts) {
        part->evaluate(context).append_to_s(out);
        check_string_size(out.size());
      }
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

NodePtr last_match() {
  return make_node(Type::MatchData | Type::Nil, [](const Context& context) { return *context.last_match; });
}

NodePtr destructured(NodePtr source, size_t index) {
  const TypeSet type = source->type() | kData;
  return make_node(type, [source = std::move(source), index](const Context& context) -> Object {
    const Object whole = source->evaluate(context);
    if (whole.is(Type::Array)) return item_of(whole.to_ary(), static_cast<int64_t>(index));
    return index == 0 ? whole : Object();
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

NodePtr unsupported(const Error& error) {
  return make_node(kStorable, [error](const Context& /*context*/) -> Object { throw Unsupported(error); });
}

NodePtr rescue(NodePtr body, NodePtr fallback, std::optional<size_t> error_slot) {
  const TypeSet type = body->type() | fallback->type();
  return make_node(type, [body = std::move(body), fallback = std::move(fallback), error_slot](const Context& context) {
    try {
      return body->evaluate(context);
    } catch (const Unsupported&) {
      throw;
    } catch (const Error& error) {
      if (error_slot) context.locals[*error_slot] = {Type::Exception, Value::text(context.arena().copy(error.cause()))};
      return fallback->evaluate(context);
    }
  });
}

}  // namespace node
}  // namespace lagline::ruby
