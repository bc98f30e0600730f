#pragma once

#include "pipeline/sql/plan/planner.h"

namespace lagline::sql {

/// Turns written expressions into typed ones, with the names of a scope. Everything here throws Error.
class Binder {
 public:
  /// Called first for every subexpression, to replace aggregates and group keys with columns.
  using Substitute = std::function<std::optional<Expr>(const ast::Expression&)>;

  /// `clause` names the place in messages, as in "WHERE".
  Binder(Planner& planner, const Relation& scope, std::string_view clause, Substitute substitute = {})
      : planner_(planner), scope_(scope), clause_(clause), substitute_(std::move(substitute)) {}

  [[nodiscard]] Expr bind(const ast::Expression& expression) const;
  [[nodiscard]] Expr bind_condition(const ast::Expression& expression) const;
  [[nodiscard]] Call bind_arguments(const std::string& name, std::span<const ast::Expression> arguments) const;
  [[nodiscard]] Aggregate bind_aggregate(const ast::Expression& written) const;

  /// Equal for two expressions that are the same once their names are resolved.
  [[nodiscard]] std::string signature(const ast::Expression& expression) const;

 private:
  /// A column of the scope, or with no column the row's own time; and the record fields named after it.
  struct Resolved {
    const ScopeColumn* column;
    std::span<const std::string> fields;
  };

  [[nodiscard]] Expr bind_plainly(const ast::Expression& expression) const;
  [[nodiscard]] Resolved resolve(const ast::Expression& name) const;
  [[nodiscard]] const ScopeColumn* find(const std::string* qualifier, const std::string& name) const;
  [[noreturn]] void refuse_unknown(const ast::Expression& name) const;
  [[nodiscard]] Expr bind_call(const ast::Expression& written) const;
  [[nodiscard]] std::optional<Expr> bind_user_function(const Call& call) const;
  [[nodiscard]] Expr bind_membership(const ast::Expression& call) const;
  [[nodiscard]] std::pair<Relation, std::shared_ptr<const TableRows>> run_subquery(
      const ast::Expression& subquery) const;

  Planner& planner_;
  const Relation& scope_;
  std::string_view clause_;
  Substitute substitute_;
};

/// For arguments that may name no column, such as a window's length.
Call bind_constants(Planner& planner, const std::string& name, std::span<const ast::Expression> arguments);

/// A window with whatever it takes from the query's WINDOW clause filled in.
ast::Window resolve_window(const ast::Window& window, const ast::Query& query);
WindowFrame extent_of(Planner& planner, const ast::Window& window);

Expr bind_literal(const ast::Expression& literal);
/// Throws the Error that suggests the nearest function, of the dialect or of `script`.
[[noreturn]] void refuse_unknown_function(const std::string& name, const ast::Script& script);

/// Applies a function or an operator of the dialect.
Expr apply_function(const std::string& name, std::vector<Expr> arguments);

inline bool is_rowtime(const ast::Expression& expression) {
  return expression.kind == ast::Expression::Name && expression.parts.back() == kRowtime;
}

}  // namespace lagline::sql
