#include "plugins/shared/field_template.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/ruby/this_machine.h"

namespace lagline {
namespace {

/// Appends `text` as the inside of a double-quoted string of Ruby.
void append_escaped(std::string& out, std::string_view text) {
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '#' || c == '$') out += '\\';
    out += c;
  }
}

/// The Ruby that does what a plain placeholder does, if `name` is one.
std::optional<std::string> ruby_for(std::string_view name, bool has_bare_fields) {
  if (has_bare_fields && name.starts_with("tags[")) return ruby_for(fmt::format("tag_parts{}", name.substr(4)), true);
  static const Regex kVariable(R"(\A(tag|hostname|tag_(parts|prefix|suffix)\[(0|-?[1-9]\d{0,8})\])\z)", {});
  static const Regex kField(R"re(\Arecord\["([^"]*)"\]\z)re", {});
  if (kVariable.matches(name)) return std::string(name);
  if (name == "time") return "time.strftime('%F %T %z')";
  RegexMatch match;
  const bool is_bare = kField.search(name, match) != Regex::Outcome::Match;
  if (is_bare && !has_bare_fields) return std::nullopt;
  std::string code = "record[\"";
  append_escaped(code, is_bare ? name : match.group(1).value_or(""));
  return code + "\"]";
}

}  // namespace

class FieldTemplate::Compiler {
 public:
  Compiler(Style style, const Location& at, const Setup& setup) : style_(style), at_(at), setup_(setup) {}

  [[nodiscard]] ruby::Template key(std::string_view text) const { return compile(text, ruby::Template::Syntax::Text); }

  [[nodiscard]] Part part(const Value& written) const {
    using enum ruby::Template::Syntax;
    if (written.is_text()) return {compile(written.as_text(), style_.keeps_types ? Typed : Text)};
    if (written.is_array()) {
      Array array;
      for (const Value& item : written.items()) array.items.push_back(part(item));
      return {std::move(array)};
    }
    if (!written.is_object()) return {written};
    Hash hash;
    for (const Field& field : written.fields()) {
      hash.keys.push_back(key(field.key));
      hash.values.push_back(part(field.value));
    }
    return {std::move(hash)};
  }

 private:
  [[nodiscard]] ruby::Template compile(std::string_view text, ruby::Template::Syntax reading) const {
    std::vector variables{ruby::kRecord,    ruby::kTag,      ruby::kTagParts, ruby::kTagPrefix,
                          ruby::kTagSuffix, ruby::kHostname, ruby::kLocalTime};
    if (style_.has_bare_fields) variables.push_back({"tags", ruby::kTagParts.type, ruby::kTagParts.read});
    return {style_.has_ruby ? std::string(text) : as_ruby(text),
            at_,
            {.variables = variables,
             .environment = {&this_machine(), &setup_.clock()},
             .fields_are_variables = style_.has_bare_fields},
            reading};
  }

  /// Plain placeholders are a small part of Ruby, so one engine serves both.
  [[nodiscard]] std::string as_ruby(std::string_view text) const {
    std::string code;
    while (!text.empty()) {
      const size_t close = text.starts_with("${") ? text.find('}') : 0;
      if (close <= 2 || close == std::string_view::npos) {
        append_escaped(code, text.substr(0, 1));
        text.remove_prefix(1);
        continue;
      }
      const std::optional<std::string> known = ruby_for(text.substr(2, close - 2), style_.has_bare_fields);
      if (!known) {
        setup_.warn(at_, fmt::format("{} is not a plain placeholder, so it gives nil; Ruby needs enable_ruby true",
                                     printable(text.substr(0, close + 1))));
      }
      code += "${" + known.value_or("nil") + "}";
      text.remove_prefix(close + 1);
    }
    return code;
  }

  Style style_;
  const Location& at_;
  const Setup& setup_;
};

FieldTemplate::FieldTemplate(const Parameter& line, Style style, const Setup& setup)
    : key_(Compiler(style, line.key_at, setup).key(line.key)) {
  if (line.kind == Parameter::Kind::Default) fail_at(line.value_at, "a line of <record> has no default to use");
  Value written = line.kind == Parameter::Kind::Nil ? Value() : Value::text(line.value);
  // What only starts like JSON, as "[${tag}] text" does, stays text.
  if (line.value.starts_with('{') || line.value.starts_with('[')) {
    if (const Result<Value> json = JsonReader().read(line.value, constants_)) written = *json;
  }
  value_ = Compiler(style, line.value_at, setup).part(written);
}

ruby::Template FieldTemplate::compile_text(const Parameter& option, Style style, const Setup& setup) {
  return Compiler(style, option.value_at, setup).key(option.value);
}

FieldTemplate::Built FieldTemplate::build(Record& original, std::string_view tag, Record& result,
                                          ruby::BatchCache& memo) const {
  return {key_->evaluate(original, tag, &result, &memo).as_text(), build(value_, original, tag, result, memo)};
}

ruby::Object FieldTemplate::build(const Part& part, Record& original, std::string_view tag, Record& result,
                                  ruby::BatchCache& memo) {
  Arena& arena = original.arena();
  if (const auto* code = std::get_if<ruby::Template>(&part.content)) return code->run(original, tag, &result, &memo);
  if (const auto* array = std::get_if<Array>(&part.content)) {
    Value* items = arena.allocate<Value>(array->items.size());
    for (size_t i = 0; i < array->items.size(); ++i) {
      std::construct_at(items + i, build(array->items[i], original, tag, result, memo).stored(arena));
    }
    return Value::array({items, array->items.size()});
  }
  if (const auto* hash = std::get_if<Hash>(&part.content)) {
    Record fields(arena, {});
    for (size_t i = 0; i < hash->keys.size(); ++i) {
      const std::string_view key = hash->keys[i].evaluate(original, tag, &result, &memo).as_text();
      fields.set(key, build(hash->values[i], original, tag, result, memo).stored(arena));
    }
    return fields.object();
  }
  return std::get<Value>(part.content);
}

}  // namespace lagline
