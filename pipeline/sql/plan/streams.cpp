// What the names in a FROM clause stand for, and the order in which pumps are planned.
#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/input/mapper.h"
#include "pipeline/sql/plan/planner.h"

namespace lagline::sql {
namespace {

void check_declaration(const ast::CreateStream& stream) {
  if (stream.name.text == kErrorStream)
    fail_at(stream.name.at, "\"error_stream\" always exists, and cannot be created");
  for (auto column = stream.columns.begin(); column != stream.columns.end(); ++column) {
    if (std::ranges::find(stream.columns.begin(), column, column->name, &Column::name) != column) {
      fail_at(column->at, "{} has two columns named {}", spell(stream.name.text), spell(column->name));
    }
    if (column->type.kind == Type::Interval) fail_at(column->at, "a column cannot be an INTERVAL; CAST it to BIGINT");
  }
}

void mark_discovered(Relation& rows, std::span<const Column> columns) {
  for (size_t i = 0; i < columns.size(); ++i) rows.columns[i].discovered_from = field_name_of(columns[i]);
}

Relation rows_of(const PlannedStream& stream) {
  std::vector<Column> columns = stream.columns;
  for (size_t i = 0; stream.is_input && i < kSystemColumnNames.size(); ++i) {
    columns.push_back({std::string(kSystemColumnNames[i]), i == kArrivalTime ? Type::Timestamp : Type::varchar(256)});
  }
  Relation rows = Relation::of(*stream.rows, columns);
  if (stream.discovered) mark_discovered(rows, stream.columns);
  for (size_t i = columns.size(); i-- > stream.columns.size();) {
    rows.columns[i].in_star = false;
    const bool hidden = std::ranges::find(stream.columns, columns[i].name, &Column::name) != stream.columns.end();
    if (hidden) rows.columns.erase(rows.columns.begin() + static_cast<ptrdiff_t>(i));
  }
  return rows;
}

}  // namespace

void Planner::plan_all() {
  for (const ast::CreateStream& stream : script().streams) {
    check_declaration(stream);
    if (application_.tables.contains(stream.name.text))
      fail_at(stream.name.at, "{} is already the name of a table", spell(stream.name.text));
  }
  for (const ast::CreateView& view : script().views) {
    if (declaration_of(view.name.text) != nullptr || application_.tables.contains(view.name.text))
      fail_at(view.name.at, "{} is already the name of a stream or a table", spell(view.name.text));
  }
  for (const ast::CreatePump& pump : script().pumps) find_or_plan_stream(pump.target.text, pump.target.at);
  for (const ast::Name& output : application_.outputs) {
    if (declaration_of(output.text) != nullptr) find_or_plan_stream(output.text, output.at);
  }
  // With no pump, the inputs' rows are all that there is to show.
  if (!script().pumps.empty()) return;
  for (const ast::CreateStream& stream : script().streams) find_or_plan_stream(stream.name.text, stream.name.at);
}

Relation Planner::plan_named(const std::string& name, const Location& at) {
  const DepthGuard depth_guard(*this, at);
  const auto view = std::ranges::find(script().views, name, [](const ast::CreateView& each) { return each.name.text; });
  if (view != script().views.end()) {
    depends_on(view->text);
    Relation rows = plan_query(view->query);
    rename_columns(rows, view->columns, view->name.at);
    return rows;
  }
  // A table's name comes from a config or a flag, where no quotes say whether its case counts.
  auto table = application_.tables.find(name);
  if (table == application_.tables.end() && declaration_of(name) == nullptr && !is_written(name)) {
    table = std::ranges::find_if(application_.tables,
                                 [&](const auto& each) { return equal_ignoring_case(each.first, name); });
  }
  if (table != application_.tables.end()) {
    Relation rows = scan(table->second.columns, table->second.rows);
    if (table->second.discovered) mark_discovered(rows, table->second.columns);
    return rows;
  }
  // A stream's operators do not belong to whichever pump reads it first.
  Pump* const reader = std::exchange(pump_, nullptr);
  if (std::ranges::find(in_progress_, name) != in_progress_.end()) {
    fail_at(at, "the pump {} reads {}, which its own rows lead into; pumps cannot form a circle", spell(reader->name),
            spell(name));
  }
  PlannedStream* stream = find_or_plan_stream(name, at);
  pump_ = reader;
  if (stream == nullptr) refuse_unknown_name(name, at);
  stream->is_read = true;
  if (pump_ == nullptr || !pump_->is_stopped) return rows_of(*stream);
  return then(rows_of(*stream), make_filter(Expr::of_constant(Value::boolean(false), Type::Boolean)));
}

PlannedStream* Planner::find_or_plan_stream(const std::string& name, const Location& at) {
  if (name == kErrorStream) fail_at(at, "\"error_stream\" can be an output, but SQL can neither read nor write it");
  if (const auto known = std::ranges::find(plan_.streams, name, &PlannedStream::name); known != plan_.streams.end())
    return &*known;
  const ast::CreateStream* declared = declaration_of(name);
  if (is_written(name)) return &plan_written(name, declared, at);

  // The inputs _002 and up have the columns of _001.
  const std::optional<InputNumber> numbered = input_number_of(name);
  const std::string first = numbered ? numbered->prefix + "_001" : name;
  if (declared == nullptr && !is_written(first)) declared = declaration_of(first);
  const std::string& prefix = application_.input_prefix;
  if (declared != nullptr && !prefix.empty() && !(numbered && numbered->prefix == prefix))
    return &plan_empty(name, declared->columns, at);
  if (declared != nullptr) return &plan_input(name, declared->columns);

  const auto is_input = [&](const ast::CreateStream& each) { return !is_written(each.name.text); };
  const auto is_other_input = [&](const PlannedStream& each) {
    return each.is_input && !(numbered && each.name.starts_with(numbered->prefix));
  };
  const auto differs_in_case = [&](const ast::CreatePump& pump) { return equal_ignoring_case(pump.target.text, name); };
  if (!application_.discover_input || application_.table_schemas.contains(name) ||
      std::ranges::any_of(script().streams, is_input) || std::ranges::any_of(plan_.streams, is_other_input) ||
      std::ranges::any_of(script().pumps, differs_in_case)) {
    return nullptr;
  }
  PlannedStream& input = plan_input(name, located_at(at, application_.discover_input));
  input.discovered = true;
  return &input;
}

PlannedStream& Planner::plan_input(const std::string& name, std::vector<Column> columns) {
  return plan_.streams.emplace_back(PlannedStream{name, std::move(columns), &add(make_tap(), {}), true});
}

/// It has no rows, but its time passes with the input's, or else it would hold up whatever it is merged with.
PlannedStream& Planner::plan_empty(const std::string& name, std::vector<Column> columns, const Location& at) {
  const Relation none = then(plan_named(application_.input_prefix + "_001", at),
                             make_filter(Expr::of_constant(Value::boolean(false), Type::Boolean)));
  return plan_.streams.emplace_back(PlannedStream{name, std::move(columns), none.source});
}

PlannedStream& Planner::plan_written(const std::string& name, const ast::CreateStream* declared, const Location& at) {
  const auto has_name = [&](const ast::CreateView& view) { return view.name.text == name; };
  if (application_.tables.contains(name) || std::ranges::any_of(script().views, has_name)) {
    fail_at(at, "a pump can insert only into a stream, and {} is not one", spell(name));
  }
  std::vector<Column> columns = declared != nullptr ? declared->columns : std::vector<Column>();
  for (const Column& column : columns) {
    if (!column.path.empty())
      fail_at(column.at, "PATH is for an input's columns, but a pump writes to {}", spell(name));
  }

  in_progress_.push_back(name);
  std::vector<Relation> writers;
  std::vector<Pump*> pumps;
  for (const ast::CreatePump& written : script().pumps) {
    if (written.target.text != name) continue;
    pumps.push_back(pump_ = &plan_.pumps.emplace_back(written.name.text, name));
    writers.push_back(located_at(written.name.at, [&] { return plan_pump(written, columns); }));
  }
  Operator* rows = writers.front().source;
  if (writers.size() > 1) {
    rows = &add(make_merge(writers.size(), writers.front().types()), writers);
    rows->attach(plan_.runtime, pumps.back()->name);
    for (size_t port = 0; port < pumps.size(); ++port) {
      pumps[port]->merge = static_cast<const Merge*>(rows);
      pumps[port]->merge_port = port;
    }
  }
  in_progress_.pop_back();
  return plan_.streams.emplace_back(PlannedStream{name, std::move(columns), rows});
}

Relation Planner::plan_pump(const ast::CreatePump& written, std::vector<Column>& columns) {
  depends_on(written.text);
  // A stopped pump is checked like any other, and reads no rows.
  pump_->is_stopped = written.is_stopped;
  if (written.is_stopped) depends_on("STOPPED");
  auto sink = std::make_unique<PumpSink>();
  pump_->sink = sink.get();
  Relation rows = then(plan_insert(*this, written, columns), std::move(sink));
  pump_->target_types = rows.types();
  plan_.pumps_upstream_first.push_back(std::exchange(pump_, nullptr));
  return rows;
}

void Planner::refuse_unknown_name(const std::string& name, const Location& at) const {
  if (application_.table_schemas.contains(name)) {
    fail_at(at, "the table {0} has no file; name one with <table {0}> or --table {0}=FILE", name);
  }
  std::set<std::string_view> known;
  for (const ast::CreateStream& stream : script().streams) known.insert(stream.name.text);
  for (const ast::CreatePump& pump : script().pumps) known.insert(pump.target.text);
  for (const ast::CreateView& view : script().views) known.insert(view.name.text);
  for (const PlannedStream& stream : plan_.streams) known.insert(stream.name);
  for (const auto& table : application_.tables) known.insert(table.first);
  const std::vector<std::string_view> names(known.begin(), known.end());
  fail_at(at, "there is no stream, view or table {}{}", spell(name),
          nearest_word(name, names) ? suggest_name(name, names)
                                    : "; declare an input with CREATE STREAM, as `lagline discover` prints it");
}

const ast::CreateStream* Planner::declaration_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(script().streams, [&](const ast::CreateStream& each) { return each.name.text == name; });
  return found == script().streams.end() ? nullptr : &*found;
}

bool Planner::is_written(std::string_view name) const {
  return std::ranges::any_of(script().pumps, [&](const ast::CreatePump& pump) { return pump.target.text == name; });
}

}  // namespace lagline::sql
