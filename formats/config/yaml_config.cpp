#include "formats/config/yaml_config.h"

#include <algorithm>

#include "formats/config/literal.h"
#include "formats/config/yaml_document.h"
#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kMaxYamlKeys = 10'000;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view each) { return equal_ignoring_case(word, each); });
}

class SectionBuilder {
 public:
  explicit SectionBuilder(ConfigEnvironment& environment) : environment_(environment) {}

  void fill_root(const YamlNode& document, Section& root) {
    if (is_null(document)) return;
    if (document.kind != Kind::Map) fail_at(document.at, "a YAML config is a map with the keys config and system");
    for (const auto& [key, value] : document.entries) {
      if (key->text == "config") {
        add_directives(*value, root);
      } else if (key->text == "system") {
        if (!is_null(*value)) add_section(*key, *value, root);
      } else if (!value->defines_anchors) {
        fail_at(key->at, "the top level has the keys config and system, and others only to hold anchors");
      }
    }
  }

 private:
  using Kind = YamlNode::Kind;
  using Tag = YamlNode::Tag;

  static bool is_plain(const YamlNode& node) { return node.kind == Kind::Scalar && node.tag == Tag::None; }
  static bool is_null(const YamlNode& node) { return is_plain(node) && is_one_of(node.text, {"", "~", "null"}); }
  static bool is_section(const YamlNode& node) { return node.kind == Kind::Map && node.tag != Tag::Json; }

  static std::optional<bool> bool_in(const YamlNode& node) {
    if (is_plain(node) && is_one_of(node.text, {"true", "yes", "on"})) return true;
    if (is_plain(node) && is_one_of(node.text, {"false", "no", "off"})) return false;
    return std::nullopt;
  }

  /// Adds the items of a `config` list. An include makes a list within it.
  void add_directives(const YamlNode& node, Section& parent) {
    if (node.kind == Kind::Scalar && !is_null(node)) fail_at(node.at, "expected a list of items such as - source:");
    for (const YamlNode::Pointer& item : node.items) add_directives(*item, parent);
    for (const auto& [key, value] : node.entries) add_section(*key, *value, parent);
  }

  void add_section(const YamlNode& name, const YamlNode& body, Section& parent) {
    if (!is_section(body)) fail_at(name.at, "{} needs its options below it, indented further", printable(name.text));
    if (name.text.empty() || !std::ranges::all_of(name.text, is_word_char)) {
      fail_at(name.at, "a map is a section, and this is no section's name; mark a value with !fluent/json");
    }
    if (body.entries.size() > kMaxYamlKeys) fail_at(name.at, "a section may have at most {} options", kMaxYamlKeys);
    Section section{.name = name.text, .at = name.at};
    const auto is_argument = [](const YamlNode& key) { return is_one_of(key.text, {"$tag", "$name", "$arg"}); };
    for (const auto& [key, value] : body.entries) {
      // A blank is what separates tag patterns.
      if (is_argument(*key)) section.argument = argument_of(*value, key->text == "$tag" ? " " : ",");
    }
    environment_.enter(section);
    for (const auto& [key, value] : body.entries) {
      if (!is_argument(*key)) add_entry(*key, *value, section);
    }
    environment_.leave(section);
    parent.sections.push_back(std::move(section));
  }

  void add_entry(const YamlNode& key, const YamlNode& value, Section& section) {
    if (key.text == "config" && (section.name == "label" || section.name == "worker")) {
      add_directives(value, section);
    } else if (is_section(value)) {
      add_section(key, value, section);
    } else if (value.tag != Tag::Json && !value.items.empty() && is_section(*value.items.front())) {
      for (const YamlNode::Pointer& item : value.items) add_section(key, *item, section);
    } else {
      section.set(parameter_of(key, value));
    }
  }

  std::string argument_of(const YamlNode& node, std::string_view separator) {
    if (node.kind == Kind::Map)
      fail_at(node.at, "this must be text or a list; put a value that starts with {{ in quotes");
    if (node.kind == Kind::Scalar) return text_of(node).text;
    std::string joined;
    for (const YamlNode::Pointer& item : node.items) {
      joined.append(joined.empty() ? "" : separator).append(argument_of(*item, separator));
    }
    return joined;
  }

  Parameter parameter_of(const YamlNode& key, const YamlNode& value) {
    Parameter parameter{.key = key.text, .key_at = key.at, .value_at = value.at};
    if (is_one_of(key.text, {"$type", "$id", "$label", "$log_level"})) parameter.key[0] = '@';
    if (value.kind != Kind::Scalar) {
      Arena arena;
      parameter.value = to_json(json_of(value, arena));
    } else if (const std::optional<bool> truth = bool_in(value)) {
      parameter.value = *truth ? "true" : "false";
    } else if (is_null(value) && !value.text.empty() && parameter.key != "@type") {  // null is an output's name
      parameter.is_unset = true;
    } else {
      Literal literal = text_of(value);
      parameter.is_unset = literal.is_interpolated && literal.text.empty() && literal.kind == Parameter::Kind::Text;
      parameter.value = std::move(literal.text);
      parameter.kind = literal.kind;
    }
    return parameter;
  }

  Literal text_of(const YamlNode& scalar) {
    if (scalar.tag != Tag::Template) return {scalar.text};
    TextCursor in(scalar.text, scalar.at.after("!fluent/s \""));
    return read_template(in, environment_);
  }

  Value json_of(const YamlNode& node, Arena& arena) {
    if (node.kind == Kind::List) {
      std::vector<Value> items;
      for (const YamlNode::Pointer& item : node.items) items.push_back(json_of(*item, arena));
      return Value::array(arena.copy<Value>(items));
    }
    if (node.kind == Kind::Map) {
      std::vector<Field> fields;
      for (const auto& [key, value] : node.entries) fields.push_back({key->text, json_of(*value, arena)});
      return Value::object(arena.copy<Field>(fields));
    }
    if (is_null(node)) return {};
    if (const std::optional<bool> truth = bool_in(node)) return Value::boolean(*truth);
    if (is_plain(node) && is_digit(node.text.back())) {
      if (const Result<Value> number = json_reader_.read(node.text, arena)) return *number;
    }
    return Value::text(arena.copy(text_of(node).text));
  }

  ConfigEnvironment& environment_;
  JsonReader json_reader_;
};

}  // namespace

Section parse_yaml_config(const ConfigFile& file, ConfigEnvironment& environment) {
  Section root{.at = {file.path}};
  SectionBuilder(environment).fill_root(*read_yaml(file, environment), root);
  return root;
}

}  // namespace lagline
