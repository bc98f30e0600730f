#include "pipeline/plugin/filter.h"

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {

void Filter::set_aside(const Record& record, const FilterResult& result, Batch& rejected, Reporter& reporter) {
  if (result.kind == FilterResult::Kind::Drop) return reporter.count_dropped("filtered_out", 1);
  reporter.count_dropped("filter_failed", 1, [&] {
    return fmt::format("{}; tag {}, record {}", printable(result.why, 500), printable(rejected.tag),
                       printable(to_json(record.object())));
  });
  rejected.add_copy(record);
}

}  // namespace lagline
