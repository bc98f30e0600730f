#pragma once

#include <deque>

#include "pipeline/sql/input/application.h"
#include "pipeline/sql/plan/pump.h"
#include "pipeline/sql/plan/relation.h"

namespace lagline::sql {

/// What input rows have after their declared columns.
enum SystemColumn { kArrivalTime, kShardId, kPartitionKey, kSequenceNumber };
constexpr std::array<std::string_view, 4> kSystemColumnNames{"APPROXIMATE_ARRIVAL_TIME", "SHARD_ID", "PARTITION_KEY",
                                                             "SEQUENCE_NUMBER"};
constexpr std::string_view kErrorStream = "error_stream";

struct PlannedStream {
  std::string name;
  std::vector<Column> columns;
  Operator* rows = nullptr;
  bool is_input = false;
  bool is_read = false;
  bool discovered = false;
};

struct Plan {
  Runtime runtime;
  std::vector<OperatorPtr> operators;  // each after its inputs
  std::deque<PlannedStream> streams;
  std::deque<Pump> pumps;
  std::vector<Pump*> pumps_upstream_first;
};

/// Resolves an application's names and builds its operators. Everything here throws Error.
class Planner {
 public:
  Planner(const Application& application, Plan& plan, Instant today)
      : application_(application), plan_(plan), today_(today) {}

  /// Plans every pump: streams.cpp.
  void plan_all();

  /// select.cpp and set_operations.cpp
  Relation plan_query(const ast::Query& query);
  /// from.cpp. A join may use equalities in `where` to find partners quickly.
  Relation plan_source(const ast::Source& source, const ast::Query& query);
  /// A stream, a view or a table.
  Relation plan_named(const std::string& name, const Location& at);

  [[nodiscard]] const ast::Script& script() const { return application_.script; }
  [[nodiscard]] Instant today() const { return today_; }

  /// Calls Pump::depends_on() for the pump that is being planned.
  void depends_on(std::string_view text) {
    if (pump_ != nullptr) pump_->depends_on(text);
  }

  Operator& add(OperatorPtr added, std::span<const Relation> inputs);
  /// `input` with its rows passed through `added`.
  Relation then(Relation input, OperatorPtr added);
  /// Computes `columns`, so that they become the rows' values, in order.
  Relation project(const Relation& input, std::vector<ScopeColumn> columns);
  Relation flatten(const Relation& input) { return project(input, input.columns); }
  /// Makes a column of flat rows their ROWTIME.
  Relation retime(Relation rows, size_t column);

  Relation scan(std::span<const Column> columns, std::shared_ptr<const TableRows> rows);
  /// Computes a table's rows, with its columns as their values.
  std::shared_ptr<const TableRows> materialize(const Relation& table);

  /// A scope guard that limits recursion through views, functions and chains of pumps.
  class DepthGuard {
   public:
    DepthGuard(Planner& planner, const Location& at);
    DepthGuard(const DepthGuard&) = delete;
    ~DepthGuard() { --planner_.depth_; }

   private:
    Planner& planner_;
  };

 private:
  PlannedStream* find_or_plan_stream(const std::string& name, const Location& at);
  PlannedStream& plan_input(const std::string& name, std::vector<Column> columns);
  PlannedStream& plan_empty(const std::string& name, std::vector<Column> columns, const Location& at);
  PlannedStream& plan_written(const std::string& name, const ast::CreateStream* declared, const Location& at);
  Relation plan_pump(const ast::CreatePump& written, std::vector<Column>& columns);
  [[noreturn]] void refuse_unknown_name(const std::string& name, const Location& at) const;
  [[nodiscard]] const ast::CreateStream* declaration_of(std::string_view name) const;
  [[nodiscard]] bool is_written(std::string_view name) const;

  const Application& application_;
  Plan& plan_;
  const Instant today_;
  Pump* pump_ = nullptr;                  // that new operators belong to
  std::vector<std::string> in_progress_;  // streams whose writers are being planned
  int depth_ = 0;
  int descents_ = 0;
};

Relation plan_select(Planner& planner, const ast::Query& query);
Relation plan_table_function(Planner& planner, const ast::Source& source);
/// The rows of `pump` as rows of a stream with these columns, which it chooses if there are none yet.
Relation plan_insert(Planner& planner, const ast::CreatePump& pump, std::vector<Column>& columns);

/// Gives flat rows' columns the names in `names`, if there are any.
void rename_columns(Relation& rows, std::span<const std::string> names, const Location& at);

}  // namespace lagline::sql
