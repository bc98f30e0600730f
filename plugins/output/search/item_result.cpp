#include "plugins/output/search/item_result.h"

#include <algorithm>
#include <array>

namespace lagline::search {
namespace {

// A 400 says little by itself, and the type illegal_argument_exception covers faults of both kinds. So each of these is
// an error's type, or the start of its reason.

constexpr auto kIndexFaults = std::to_array<std::string_view>({
    "index_closed_exception",
    "validation_exception",  // as for more shards than the cluster allows
    "Validation Failed", "pipeline with id [", "no write index is defined", "only write ops with an op_type of create",
    "Document ID is not supported",
    "Rejecting mapping update",  // for a second _type
    "Failed to parse mapping",   // of a template
});

constexpr auto kRecordFaults = std::to_array<std::string_view>({
    "mapper_parsing_exception",
    "document_parsing_exception",
    "strict_dynamic_mapping_exception",
    "json_parse_exception",
    "document_missing_exception",
    "routing_missing_exception",
    "mapper [",  // of another type
    "can't merge a non object mapping",
    "Limit of total fields",
    "Limit of mapping depth",
    "Document contains at least one immense term",
});

}  // namespace

ItemResult judge_item(int64_t status, const Value& error, bool is_create, std::span<const std::string> record_faults) {
  if (status / 100 == 2 || (status == 409 && is_create)) return ItemResult::Stored;
  const std::string type = to_text(member(error, "type"));
  const std::string reason = to_text(member(error, "reason"));
  // Only its start, as a reason may go on to quote the record.
  const auto is_named = [&](std::string_view sign) { return type == sign || reason.starts_with(sign); };
  if (std::ranges::find(record_faults, type) != record_faults.end()) return ItemResult::RecordFault;
  if (status == 409 || status == 429 || status == 503) return ItemResult::Busy;
  if (std::ranges::any_of(kIndexFaults, is_named)) return ItemResult::IndexFault;
  if (std::ranges::any_of(kRecordFaults, is_named)) return ItemResult::RecordFault;
  const bool failed_in_pipeline = !member(member(error, "header"), "processor_type").is_null();
  return status == 400 || failed_in_pipeline ? ItemResult::UnclearFault : ItemResult::IndexFault;
}

}  // namespace lagline::search
