// Names, and what changes their values: assignments, and the methods that work in place.

#include "pipeline/ruby/methods/call.h"
#include "pipeline/ruby/methods/changes.h"
#include "pipeline/ruby/parser.h"

namespace lagline::ruby {

bool Parser::at_assignment() const { return in_.at({"=", "||=", "&&=", "+=", "-=", "*=", "/=", "%="}); }

/// Reads an assignment operator and its value, for a place that `current` reads and `store` makes a writer of.
template <class Store>
NodePtr Parser::assignment(const NodePtr& current, Store store) {
  const Token& symbol = in_.take();
  const std::string name = symbol.text.substr(0, symbol.text.size() - 1);
  NodePtr value = expression();
  if (in_.skip("rescue")) value = node::rescue(value, expression());
  if (name.empty()) return store(value);
  if (name == "||" || name == "&&") return operation(current, name, symbol.at, store(value));
  return store(operation(current, name, symbol.at, value));
}

bool Parser::at_destructuring() const {
  size_t ahead = 0;
  while (in_.at(Kind::Name, ahead) && in_.at({","}, ahead + 1)) ahead += 2;
  return ahead > 0 && in_.at(Kind::Name, ahead) && in_.at({"="}, ahead + 1);
}

/// a, b = value
NodePtr Parser::destructuring() {
  std::vector<Token> targets{in_.take()};
  while (in_.skip(",")) targets.push_back(in_.take());
  for (const Token& target : targets) names_.declare(target);
  in_.expect("=");
  const Nodes values = list();
  Nodes steps;
  const NodePtr source = names_.remember(values.size() == 1 ? values[0] : node::array(values), steps);
  for (size_t i = 0; i < targets.size(); ++i) steps.push_back(names_.assign(targets[i], node::destructured(source, i)));
  steps.push_back(source);
  return node::sequence(std::move(steps));
}

NodePtr Parser::named(const Token& name) {
  if (in_.at({"[", ".", "&.", "<<"})) {
    if (names_.is_record(name)) return use_of(Place());
    if (const auto slot = names_.own_slot(name)) return use_of(Place(*slot, names_.read(name)));
  }
  if (at_assignment()) {
    const Role role = in_.at({"=", "||="}) && at_new_collection(1) ? Role::Own : Role::Plain;
    names_.declare(name, role);
    return assignment(names_.read(name), [&](NodePtr value) { return names_.assign(name, std::move(value)); });
  }
  if (!names_.is_function(name, in_.at({"("}))) return names_.read(name);
  if (name.text == "raise") return raise_call(name);
  return call(node::literal({Type::Kernel, Constant{}}), {name.text, name.at});
}

/// Reads the [a][b]... after a variable that can be changed, and then whatever changes it at that path.
NodePtr Parser::use_of(Place place) {
  for (Nesting nesting(*this); in_.at({"["}); nesting.deepen()) {
    CallSite site{"[]", in_.take().at};
    Nodes keys = index_arguments(kData, site);
    if (keys.size() != 1 || !site.splats.empty()) return node::call(place.read(), site, std::move(keys));
    place.descend(keys[0], site.at);
  }
  const std::string_view method =
      in_.at({".", "&."}) && in_.at(Kind::Name, 1) ? std::string_view(in_.peek(1).text) : "";
  if (place.is_whole_record() && (method == "tap" || method == "each" || method == "each_pair")) {
    const CallSite site = call_site();
    const NodePtr visit = call(place.read(), site, method == "tap" ? Role::Record : Role::Plain);
    return node::sequence({visit, node::variable(kRecord)});
  }
  if (!at_assignment() && !in_.at({"<<"}) && method != "delete" && find_mutating_method(method) == nullptr)
    return place.read();

  Nodes steps;
  place.remember_keys(names_, steps);
  steps.push_back(change_of(place));
  return node::sequence(std::move(steps));
}

CallSite Parser::call_site() {
  const bool skips_nil = in_.take().text == "&.";
  const Token& name = in_.take();
  return {name.text, name.at, skips_nil};
}

NodePtr Parser::change_of(const Place& place) {
  const Location at = in_.peek().at;
  if (at_assignment())
    return assignment(place.read(), [&](NodePtr value) { return place.assign(std::move(value), at); });
  if (in_.skip("<<")) {
    const NodePtr longer = operation(place.read(), kWithItems, at, binary(precedence_of({Kind::Symbol, "+"})));
    return place.change(longer, *find_mutating_method("push"), at);
  }
  const CallSite site = call_site();
  NodePtr changed;
  if (const MutatingMethod* change = find_mutating_method(site.name)) {
    changed = place.change(call(place.read(), {std::string(change->copying), site.at}), *change, site.at);
  } else {
    const Nodes keys = in_.skip("(") ? list_until(")") : list();
    if (keys.size() > 1) return node::call(place.read(), site, keys);  // String's, which changes nothing
    if (keys.empty()) fail_at(site.at, "wrong number of arguments for 'delete' (given {}, expected 1)", keys.size());
    if (in_.at({"{", "do"})) {
      // The block gives the result for a key that is not there.
      Nodes steps;
      const NodePtr key = names_.remember(keys[0], steps);
      const NodePtr value = node::call(place.read(), {"fetch", site.at}, {key}, written_block(kData, {}));
      const NodePtr result = names_.remember(value, steps);
      steps.insert(steps.end(), {place.erase(key, site.at), result});
      return node::sequence(std::move(steps));
    }
    changed = place.erase(keys[0], site.at);
  }
  return site.skips_nil ? node::conditional(node::call(place.read(), {"nil?", site.at}, {}), nil(), changed) : changed;
}

}  // namespace lagline::ruby
