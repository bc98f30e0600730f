#include "plugins/shared/retagging_output.h"

#include "formats/json.h"
#include "formats/text.h"
#include "plugins/shared/modification.h"
#include "plugins/shared/retagged.h"

namespace lagline {
namespace {

/// Null if there is no @ERROR, or if this stands in it and would meet the same record again.
const Routes* find_error_routes(const Setup& setup) {
  const Parameter name{.value = "@ERROR"};
  try {
    const Routes* routes = &setup.routes(&name);
    return routes == &setup.routes(nullptr) ? nullptr : routes;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

void RetaggingOutput::describe(Schema<RetaggingOutput>& s) {
  s.option("@label", &RetaggingOutput::label_)
      .help("Where the records go. By default, to the top of the list that this is in.");
}

void RetaggingOutput::configure(const Setup& setup) {
  tag_at_ = setup.where("tag");
  routes_ = &setup.routes(label_ ? &*label_ : nullptr);
  error_routes_ = find_error_routes(setup);
  reporter_ = &setup.reporter();
}

void RetaggingOutput::write(Batch& batch, Transaction& transaction) const {
  Retagged retagged;
  Batch rejected(batch.tag);
  std::string text;
  ruby::BatchCache memo;
  for (Record& record : batch.records) {
    const auto failure = change_or_undo(record, [&] {
      text.clear();
      append_text(text, change(record, batch.tag, memo));
      if (text.empty()) fail_at(tag_at_, "the new tag is empty");
    });
    failure ? reject(record, *failure, rejected) : retagged.add(*routes_, text, record);
  }
  retagged.emit(transaction, *reporter_);
  if (error_routes_ != nullptr && !rejected.records.empty())
    error_routes_->take_uncounted(rejected, transaction, *reporter_);
}

void RetaggingOutput::reject(const Record& record, const std::string& why, Batch& rejected) const {
  reporter_->count_dropped("filter_failed", 1, [&] {
    return fmt::format("{}; tag {}, record {}", printable(why, 500), printable(rejected.tag),
                       printable(to_json(record.object())));
  });
  rejected.add(record);
}

}  // namespace lagline
