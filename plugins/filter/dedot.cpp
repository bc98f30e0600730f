#include <algorithm>

#include "formats/json_quick.h"
#include "formats/text.h"
#include "pipeline/plugin/filter.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

class Dedot {
 public:
  static void describe(Schema<Dedot>& s) {
    s.summary("Replaces the dots in keys. Where two keys become the same, the later value wins.");
    s.from_fluentd();
    s.option("de_dot", &Dedot::is_on_).defaults_to("true").help("With false, records pass unchanged.");
    s.option("de_dot_separator", &Dedot::separator_).defaults_to("_").help("What stands for each dot.");
    s.option("de_dot_nested", &Dedot::is_nested_).defaults_to("false").help("Also within objects and arrays.");
    s.example({.config = "de_dot_nested true",
               .in = R"({"labels":{"app.kubernetes.io/name":"cart"}})",
               .out = R"({"labels":{"app_kubernetes_io/name":"cart"}})"});
  }

  void configure(const Setup& setup) const {
    if (is_on_ && has_dot(separator_)) fail_at(setup.where("de_dot_separator"), "de_dot_separator cannot hold a dot");
  }

  FilterResult filter(Record& record) const {
    if (is_on_ && needs_change(record.object())) {
      change(record.fields(), record.arena());
      merge_repeated_keys(record);
    }
    return FilterResult::keep();
  }

 private:
  static bool has_dot(std::string_view key) { return key.find('.') != std::string_view::npos; }

  [[nodiscard]] bool needs_change(const Value& value) const {
    if (value.is_array()) return std::ranges::any_of(value.items(), [&](const Value& v) { return needs_change(v); });
    return value.is_object() && std::ranges::any_of(value.fields(), [&](const Field& field) {
             return has_dot(field.key) || (is_nested_ && needs_change(field.value));
           });
  }

  void change(std::span<Field> fields, Arena& arena) const {
    for (Field& field : fields) {
      if (has_dot(field.key)) field.key = arena.copy(join(split(field.key, '.'), separator_));
      if (is_nested_) field.value = changed(field.value, arena);
    }
  }

  /// Containers are copied, since other records may share them.
  Value changed(const Value& value, Arena& arena) const {
    if (!needs_change(value)) return value;
    if (value.is_object()) {
      const std::span<Field> fields = arena.copy(value.fields());
      change(fields, arena);
      return object_of(fields);
    }
    const std::span<Value> items = arena.copy(value.items());
    for (Value& item : items) item = changed(item, arena);
    return Value::array(items);
  }

  bool is_on_ = true;
  std::string separator_;
  bool is_nested_ = false;
};

const RegisterFilter<Dedot> registered{"dedot"};

}  // namespace
}  // namespace lagline
