#include "pipeline/plugin/filter.h"
#include "plugins/shared/modification.h"
#include "plugins/shared/transformation.h"

namespace lagline {
namespace {

class RecordTransformer {
 public:
  using PerBatch = ruby::BatchCache;

  static void describe(Schema<RecordTransformer>& s) {
    using Self = RecordTransformer;
    s.summary("Sets fields from placeholders or Ruby, each of which sees the record as it came.");
    s.from_fluentd();
    s.option("enable_ruby", &Self::enable_ruby_)
        .defaults_to("false")
        .help(R"(Read `${...}` as Ruby. Without it there are tag, hostname, time, tag_parts[N], tag_prefix[N], )"
              R"(tag_suffix[N] and record["key"].)");
    s.option("auto_typecast", &Self::auto_typecast_)
        .defaults_to("true")
        .help("A value that is one `${...}` keeps the type of its result.");
    s.include(&Self::transformation_);
    s.example(
        {.config =
             "remove_keys user\n<record>\n  who {\"name\": \"${record[\\\"user\\\"]}\", \"in\": \"${tag}\"}\n</record>",
         .in = R"({"user":"Ada"})",
         .out = R"({"who":{"name":"Ada","in":"app"}})"});
  }

  void configure(const Setup& setup) { transformation_.configure(setup, {enable_ruby_, auto_typecast_}); }

  FilterResult filter(Record& record, std::string_view tag, PerBatch& memo) const {
    const auto failure = change_or_undo(record, [&] { record = transformation_.apply(record, tag, memo); });
    return failure ? FilterResult::reject(*failure) : FilterResult::keep();
  }

 private:
  bool enable_ruby_ = false;
  bool auto_typecast_ = true;
  Transformation transformation_;
};

const RegisterFilter<RecordTransformer> registered{"record_transformer"};

}  // namespace
}  // namespace lagline
