#include "formats/text.h"
#include "plugins/shared/retagged.h"
#include "plugins/shared/text_template.h"

namespace lagline {
namespace {

struct Rule {
  FieldPath key;
  Regex pattern;
  std::string tag;
  bool invert = false;
  std::optional<Parameter> label;

  // Worked out by configure().
  std::optional<TextTemplate> new_tag;
  const Routes* routes = nullptr;  // null without a label

  static void describe(Schema<Rule>& s) {
    s.option("key", &Rule::key).required().help("The field to test, as text.");
    s.option("pattern", &Rule::pattern)
        .required()
        .help("What it must match. An empty or missing field matches nothing.");
    s.option("tag", &Rule::tag)
        .required()
        .help("The new tag. It may hold $1, ${tag}, ${tag_parts[N]} and ${hostname}.");
    s.option("invert", &Rule::invert).defaults_to("false").help("Take the records that do not match.");
    s.option("label", &Rule::label).alias("@label").help("A label for this rule's records.");
  }

  void configure(const Setup& setup) {
    located_at(setup.where("tag"), [&] {
      const size_t wanted = new_tag.emplace(tag, TextTemplate::Extras::Captures).last_capture();
      if (wanted > 0 && invert) fail("an inverted rule has no ${}, since its pattern did not match", wanted);
      if (wanted > pattern.group_count())
        setup.warn(setup.where("tag"), fmt::format("the pattern has no group {}", wanted));
    });
    if (label) routes = &setup.routes(&*label);
  }
};

struct RewriteTagFilter final : Output {
  std::vector<Rule> rules;
  std::optional<Parameter> label;
  std::optional<std::string> remove_tag_prefix;
  std::optional<Regex> remove_tag_regexp;
  bool capitalize_regex_backreference = false;

  static void describe(Schema<RewriteTagFilter>& s) {
    using Self = RewriteTagFilter;
    s.summary("Emits each record again, with the tag of the first rule that it fits. One that fits none is dropped.");
    s.from_fluentd();
    s.option("@label", &Self::label).help("Where the records go. By default, to the top of the list that this is in.");
    s.option("remove_tag_prefix", &Self::remove_tag_prefix).help("Left out of ${tag} and ${tag_parts[N]}.");
    s.option("remove_tag_regexp", &Self::remove_tag_regexp).help("Likewise, its first match.");
    s.option("capitalize_regex_backreference", &Self::capitalize_regex_backreference)
        .defaults_to("false")
        .help("Make $1 and the like start with a capital, and go on in lower case.");
    s.section("rule", &Self::rules).required().help("A test, and a tag.");
  }

  void configure(const Setup& setup) {
    if (remove_tag_prefix && remove_tag_regexp) fail("remove_tag_prefix does not go with remove_tag_regexp");
    routes_ = &setup.routes(label ? &*label : nullptr);
    reporter_ = &setup.reporter();
  }

  [[nodiscard]] bool counts_its_deliveries() const override { return true; }

  [[nodiscard]] bool is_destination() const override { return false; }

  void write(Batch& batch, Transaction& transaction) const override {
    const std::string short_tag = shortened(batch.tag);
    Retagged retagged;
    RegexMatch match;
    std::string text;
    std::string tag;
    for (const Record& record : batch.records) {
      const auto rule = std::ranges::find_if(rules, [&](const Rule& each) { return fits(each, record, text, match); });
      if (rule == rules.end()) {
        reporter_->count_dropped("filtered_out", 1);
        continue;
      }
      tag.clear();
      rule->new_tag->append(tag, {short_tag, {}, &match, capitalize_regex_backreference});
      if (tag == batch.tag && rule->routes == nullptr && !label) {
        reporter_->count_dropped("routing_loop", 1,
                                 [&] { return "a rule leaves the tag as it is: " + printable(tag); });
      } else {
        retagged.add(rule->routes != nullptr ? *rule->routes : *routes_, tag, record);
      }
    }
    retagged.emit(transaction, *reporter_);
  }

 private:
  /// Leaves the field's text in `text`, which `match` views.
  static bool fits(const Rule& rule, const Record& record, std::string& text, RegexMatch& match) {
    text.clear();
    if (const Value* value = rule.key.find(record)) append_text(text, *value);
    if (text.empty() && !rule.invert) return false;
    return (rule.pattern.search(text, match) == Regex::Outcome::Match) != rule.invert;
  }

  [[nodiscard]] std::string shortened(std::string tag) const {
    if (remove_tag_prefix && tag.starts_with(*remove_tag_prefix)) {
      tag.erase(0, remove_tag_prefix->size());
      if (tag.starts_with('.')) tag.erase(0, 1);
    }
    if (RegexMatch match; remove_tag_regexp && remove_tag_regexp->search(tag, match) == Regex::Outcome::Match) {
      tag.erase(match.group(0)->data() - tag.data(), match.group(0)->size());
    }
    return tag;
  }

  const Routes* routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<RewriteTagFilter> registered{"rewrite_tag_filter"};

}  // namespace
}  // namespace lagline
