#include "pipeline/cli/time_field.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/sql/values/types.h"

namespace lagline {

std::optional<int64_t> TimeField::read(const Value& record) const {
  if (!path_) return std::nullopt;
  const Value* value = path_->find(record);
  if (value == nullptr) {
    std::vector<std::string_view> keys;
    for (const Field& field : record.fields()) keys.push_back(field.key);
    const bool may_be_nested = path_->text().find('.') != std::string::npos && !path_->text().starts_with('$');
    sql::fail_row(
        sql::kCoercionError, "{}: the record has no field {}{}", flag_, path_->text(),
        may_be_nested ? "; write a nested one as $." + path_->text() : printable(suggestion(path_->text(), keys)));
  }
  const Result<Moment> time = read_any_time(*value, {TimeZone::utc()});
  const Result<Instant> instant = time ? time->instant() : time.failure();
  if (!instant)
    sql::fail_row(sql::kCoercionError, "{}: cannot read {}: {}", flag_, printable(to_json(*value)), instant.reason());
  return time->millis();
}

}  // namespace lagline
