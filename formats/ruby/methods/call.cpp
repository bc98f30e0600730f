#include "formats/ruby/methods/call.h"

#include <array>

#include "formats/ruby/methods/methods.h"

namespace lagline::ruby::node {

NodePtr call(NodePtr receiver, const CallSite& site, Nodes arguments, const BlockCode& block) {
  const TypeSet skipped = site.skips_nil ? Type::Nil : TypeSet();
  Dispatch dispatch;
  located_at(site.at, [&] {
    dispatch = bind_method(receiver->type().without(skipped), site.name, arguments.size(),
                           block.body ? Form::WithBlock : Form::Plain);
    if (!dispatch.compile_last || arguments.empty()) return;
    const Object* last = arguments.back()->literal();
    if (last != nullptr && last->is(Type::String)) arguments.back() = dispatch.compile_last(last->to_str());
  });
  return make_node(dispatch.result | skipped, [receiver = std::move(receiver), site, arguments = std::move(arguments),
                                               block, methods = dispatch.by_receiver](const Context& context) {
    Object self = receiver->evaluate(context);
    // It may be a view of the record, which the block may change.
    if (block.body && self.is(Type::Hash)) self = Value::object(context.arena().copy(self.to_hash()));
    if (site.skips_nil && self.is(Type::Nil)) return self;
    std::array<Object, 2> few;
    Object* values = arguments.size() <= few.size() ? few.data() : context.arena().allocate<Object>(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) std::construct_at(values + i, arguments[i]->evaluate(context));
    return located_at(site.at, [&] {
      const Method* method = methods[static_cast<size_t>(self.type())];
      if (method == nullptr) fail_undefined(site.name, self.type());
      method->arity.check(site.name, arguments.size());
      return method->invoke({self,
                             {values, arguments.size()},
                             context.arena(),
                             context.world,
                             Block(block, context),
                             context.last_match});
    });
  });
}

}  // namespace lagline::ruby::node
