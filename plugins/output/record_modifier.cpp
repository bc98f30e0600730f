#include "plugins/shared/modification.h"
#include "plugins/shared/retagging_output.h"

namespace lagline {
namespace {

struct RecordModifierOutput final : RetaggingOutput {
  Parameter tag;
  Modification modification;

  static void describe(Schema<RecordModifierOutput>& s) {
    using Self = RecordModifierOutput;
    s.summary("Changes each record as the filter record_modifier does, and emits it again with a new tag.");
    s.from_fluentd();
    s.option("tag", &Self::tag).required().help("The new tag. Ruby in `${...}` sees the changed record.");
    s.include_base<RetaggingOutput>();
    s.include(&Self::modification);
  }

  void configure(const Setup& setup) {
    modification.configure(setup);
    new_tag_.emplace(modification.compile(tag, setup));
    RetaggingOutput::configure(setup);
  }

 private:
  Value change(Record& record, std::string_view old_tag, ruby::BatchCache& memo) const override {
    modification.apply(record, old_tag, memo);
    return new_tag_->evaluate(record, old_tag);
  }

  std::optional<ruby::Template> new_tag_;
};

const Register<RecordModifierOutput> registered{"record_modifier"};

}  // namespace
}  // namespace lagline
