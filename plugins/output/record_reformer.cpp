#include "plugins/shared/retagging_output.h"
#include "plugins/shared/transformation.h"

namespace lagline {
namespace {

struct RecordReformer final : RetaggingOutput {
  Parameter tag;
  bool enable_ruby = true;
  bool auto_typecast = false;
  Transformation transformation;

  static void describe(Schema<RecordReformer>& s) {
    using Self = RecordReformer;
    s.summary(
        "Changes each record as record_transformer does, and emits it again with a new tag. `${name}` is the field of "
        "that name. A line that is no option counts as a line of <record>.");
    s.from_fluentd();
    s.option("tag", &Self::tag).alias("output_tag").required().help("The new tag. It sees the record as it came.");
    s.include_base<RetaggingOutput>();
    s.option("enable_ruby", &Self::enable_ruby).defaults_to("true").help("Read `${...}` as Ruby.");
    s.option("auto_typecast", &Self::auto_typecast)
        .defaults_to("false")
        .help("A value that is one `${...}` keeps the type of its result.");
    s.include(&Self::transformation);
  }

  void configure(const Setup& setup) {
    const FieldTemplate::Style style{enable_ruby, auto_typecast, true};
    transformation.configure(setup, style);
    new_tag_.emplace(FieldTemplate::compile_text(tag, style, setup));
    RetaggingOutput::configure(setup);
  }

 private:
  Value change(Record& record, std::string_view old_tag, ruby::BatchCache& memo) const override {
    const Value new_tag = new_tag_->evaluate(record, old_tag, nullptr, &memo);
    record = transformation.apply(record, old_tag, memo);
    return new_tag;
  }

  std::optional<ruby::Template> new_tag_;
};

/// Moves the lines that are no options into a <record> before the others.
std::unique_ptr<Plugin> make_record_reformer(const Setup& setup, std::span<const std::string_view> system_keys) {
  const Description description = describe<RecordReformer>();
  Section section = setup.section();
  Section record{.name = "record", .at = section.at};
  std::erase_if(section.parameters, [&](const Parameter& line) {
    const auto has_its_name = [&](const OptionSpec& each) {
      return each.name == line.key || each.alias_name == line.key;
    };
    const bool is_field = std::ranges::none_of(description.options, has_its_name) &&
                          std::ranges::find(system_keys, line.key) == system_keys.end();
    if (is_field) record.parameters.push_back(line);
    return is_field;
  });
  section.sections.insert(section.sections.begin(), std::move(record));
  return Register<RecordReformer>::make(setup.nested(section), system_keys);
}

[[maybe_unused]] const bool registered =
    (register_plugin({PluginKind::Output, "record_reformer", &describe<RecordReformer>, &make_record_reformer}), true);

}  // namespace
}  // namespace lagline
