#include "pipeline/plugin/filter.h"
#include "plugins/shared/modification.h"

namespace lagline {
namespace {

struct RecordModifier {
  using PerBatch = ruby::BatchCache;

  Modification modification;

  static void describe(Schema<RecordModifier>& s) {
    s.summary("Changes fields: first <record>, then the key lists, <replace> and the encoding.");
    s.from_fluentd();
    s.include(&RecordModifier::modification);
    s.example({.config = "remove_keys password\n<record>\n  user ${record['user'].downcase}\n</record>",
               .in = R"({"user":"Ada","password":"x"})",
               .out = R"({"user":"ada"})"});
  }

  void configure(const Setup& setup) { modification.configure(setup); }

  FilterResult filter(Record& record, std::string_view tag, PerBatch& memo) const {
    const auto failure = change_or_undo(record, [&] { modification.apply(record, tag, memo); });
    return failure ? FilterResult::reject(*failure) : FilterResult::keep();
  }
};

const RegisterFilter<RecordModifier> registered{"record_modifier"};

}  // namespace
}  // namespace lagline
