#include "formats/json.h"
#include "formats/text.h"
#include "plugins/shared/modification.h"
#include "plugins/shared/retagged.h"

namespace lagline {
namespace {

struct RecordModifierOutput final : Output {
  Parameter tag;
  std::optional<Parameter> label;
  Modification modification;

  static void describe(Schema<RecordModifierOutput>& s) {
    using Self = RecordModifierOutput;
    s.summary("Changes each record as the filter record_modifier does, and emits it again with a new tag.");
    s.from_fluentd();
    s.option("tag", &Self::tag).required().help("The new tag. Ruby in `${...}` sees the changed record.");
    s.option("@label", &Self::label).help("Where the records go. By default, to the top of the list that this is in.");
    s.include(&Self::modification);
  }

  void configure(const Setup& setup) {
    modification.configure(setup);
    new_tag_.emplace(modification.compile(tag, setup));
    routes_ = &setup.routes(label ? &*label : nullptr);
    error_routes_ = find_error_routes(setup);
    reporter_ = &setup.reporter();
  }

  [[nodiscard]] bool counts_its_deliveries() const override { return true; }

  void write(Batch& batch, Transaction& transaction) const override {
    Retagged retagged;
    Batch rejected(batch.tag);
    std::string text;
    ruby::BatchMemo memo;
    for (Record& record : batch.records) {
      const auto failure = change_or_undo(record, [&] {
        modification.apply(record, batch.tag, memo);
        text.clear();
        append_text(text, new_tag_->evaluate(record, batch.tag));
        if (text.empty()) fail_at(tag.value_at, "the new tag is empty");
      });
      failure ? reject(record, *failure, rejected) : retagged.add(*routes_, text, record);
    }
    retagged.emit(transaction, *reporter_);
    if (error_routes_ != nullptr && !rejected.records.empty())
      error_routes_->take_uncounted(rejected, transaction, *reporter_);
  }

 private:
  /// Null if there is no @ERROR, or if this stands in it and would meet the same record again.
  static const Routes* find_error_routes(const Setup& setup) {
    const Parameter name{.value = "@ERROR"};
    try {
      const Routes* routes = &setup.routes(&name);
      return routes == &setup.routes(nullptr) ? nullptr : routes;
    } catch (const Error&) {
      return nullptr;
    }
  }

  void reject(const Record& record, const std::string& why, Batch& rejected) const {
    reporter_->count_dropped("filter_failed", 1, [&] {
      return fmt::format("{}; tag {}, record {}", printable(why, 500), printable(rejected.tag),
                         printable(to_json(record.object())));
    });
    rejected.add(record.time, record.object());
  }

  std::optional<ruby::Template> new_tag_;
  const Routes* routes_ = nullptr;
  const Routes* error_routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<RecordModifierOutput> registered{"record_modifier"};

}  // namespace
}  // namespace lagline
