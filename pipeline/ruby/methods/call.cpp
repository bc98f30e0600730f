#include "pipeline/ruby/methods/call.h"

#include <algorithm>
#include <array>

#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

class MethodCall final : public Node {
 public:
  MethodCall(TypeSet result, NodePtr receiver, CallSite site, Nodes arguments, BlockCode block,
             const Dispatch& dispatch)
      : Node(result),
        receiver_(std::move(receiver)),
        site_(std::move(site)),
        arguments_(std::move(arguments)),
        block_(std::move(block)),
        methods_(dispatch.by_receiver) {}

  Object evaluate(const Context& context) const override {
    Object self = receiver_->evaluate(context);
    // It may be a view of the record, which the block may change.
    if (block_.body && self.is(Type::Hash)) self = Value::object(context.arena().copy(self.to_hash()));
    if (site_.skips_nil && self.is(Type::Nil)) return self;

    std::array<Object, 2> few;
    Object* values = arguments_.size() <= few.size() ? few.data() : context.arena().allocate<Object>(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) std::construct_at(values + i, arguments_[i]->evaluate(context));

    return located_at(site_.at, [&] {
      std::span<const Object> given(values, arguments_.size());
      if (!site_.splats.empty()) given = spread(given, context.arena());
      const Method* method = methods_[static_cast<size_t>(self.type())];
      if (method == nullptr) fail_undefined(site_.name, self.type());
      method->arity.check(site_.name, given.size());
      return method->invoke(
          {self, given, context.arena(), context.environment, Block(block_, context), context.last_match});
    });
  }

 private:
  std::span<const Object> spread(std::span<const Object> written, Arena& arena) const {
    std::vector<Object> all;
    for (size_t i = 0; i < written.size(); ++i) {
      if (std::ranges::count(site_.splats, i) == 0) {
        all.push_back(written[i]);
      } else {
        for (const Value& item : as_array(written[i], arena)) all.emplace_back(item);
      }
    }
    StepBudget::spend(all.size());
    return arena.copy<Object>(all);
  }

  NodePtr receiver_;
  CallSite site_;
  Nodes arguments_;
  BlockCode block_;
  std::array<const Method*, kTypeCount> methods_;
};

}  // namespace

NodePtr node::call(NodePtr receiver, const CallSite& site, Nodes arguments, const BlockCode& block) {
  const TypeSet skipped = site.skips_nil ? Type::Nil : TypeSet();
  Dispatch dispatch;
  located_at(site.at, [&] {
    dispatch = bind_method(receiver->type().without(skipped), site.name,
                           site.splats.empty() ? std::optional(arguments.size()) : std::nullopt,
                           block.body ? Form::WithBlock : Form::Plain);
    if (!dispatch.compile || dispatch.compiled_argument >= arguments.size()) return;
    NodePtr& argument = arguments[dispatch.compiled_argument];
    if (const Object* text = argument->literal(); text != nullptr && text->is(Type::String))
      argument = dispatch.compile(text->to_str());
  });
  return std::make_shared<MethodCall>(dispatch.result | skipped, std::move(receiver), site, std::move(arguments), block,
                                      dispatch);
}

}  // namespace lagline::ruby
