#include "pipeline/sql/adhoc/ad_hoc_query.h"

#include "formats/json.h"
#include "formats/record.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/operators/operator.h"
#include "pipeline/sql/syntax/parser.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {

AdHocQuery::AdHocQuery(std::string_view sql, const Location& start, Settings settings)
    : settings_(std::move(settings)),
      plan_(parse_ad_hoc_query(sql, start), settings_.has_rowtime, settings_.now),
      memory_(settings_.memory_limit),
      groups_(plan_, memory_),
      sorter_(plan_, memory_) {
  context_.now = context_.started = epoch_millis(settings_.now);
}

bool AdHocQuery::has_alias(std::string_view name) const {
  return std::ranges::any_of(
      plan_.items, [&](const auto& item) { return item.value && item.name == name && item.value->field != name; });
}

FieldSelection AdHocQuery::selection() const {
  return plan_.selects_whole_records() ? FieldSelection::all() : plan_.fields.selection();
}

void AdHocQuery::push(const Value& record, int64_t rowtime) {
  context_.arena.clear();
  const Row row{rowtime, plan_.fields.read(record, context_.arena)};
  if (plan_.where && !plan_.where->is_true(row, context_)) return;
  plan_.is_grouped ? groups_.add(row, context_) : add_result(row, record);
}

void AdHocQuery::finish(const std::function<void(const RowError&)>& on_failed_group) {
  for (size_t group = 0; group < groups_.size() && !is_complete(); ++group) {
    context_.arena.clear();
    try {
      const Row row{context_.now, groups_.row_of(group, context_.arena)};
      if (!plan_.having || plan_.having->is_true(row, context_)) add_result(row, {});
    } catch (const RowError& error) {
      on_failed_group(error);
    }
  }
  sorter_.drain(settings_.print);
}

void AdHocQuery::add_result(const Row& row, const Value& record) {
  const bool sorts = !plan_.order.empty();
  if (sorts && !sorter_.admits(row, context_)) return;
  const Value result = select(row, record);
  if (plan_.distinct && is_repeat(result)) return;
  line_.clear();
  append_json(line_, result);
  line_ += '\n';
  if (sorts) return sorter_.add(line_);
  ++printed_;
  settings_.print(line_);
}

Value AdHocQuery::select(const Row& row, const Value& record) {
  if (plan_.items.size() == 1 && !plan_.items.front().value) return record;
  Record result(context_.arena, {});
  for (const auto& [name, term] : plan_.items) {
    if (term) {
      const Value value = term->expr(row, context_);
      result.set(name, term->is_dynamic ? value : to_output(value, term->expr.type, context_.arena));
      continue;
    }
    for (const Field& field : record.fields()) {
      // A column hides a field of its name.
      if (std::ranges::none_of(plan_.items, [&](const auto& item) { return item.value && item.name == field.key; }))
        result.append(field.key, field.value);
    }
  }
  return result.object();
}

bool AdHocQuery::is_repeat(const Value& result) {
  key_.clear();
  if (plan_.selects_whole_records()) {
    append_group_key(key_, result, context_.arena);
  } else {
    for (const Field& field : result.fields()) append_group_key(key_, field.value, context_.arena);
  }
  if (!distinct_rows_.emplace(key_.view()).second) return true;
  memory_.hold(kEntryOverhead + key_.view().size(), "DISTINCT", "select fewer columns or records");
  return false;
}

}  // namespace lagline::sql
