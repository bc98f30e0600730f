#pragma once

#include "formats/encoding.h"
#include "pipeline/ruby/expression.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// What record_modifier does to a record, as a filter and as an output.
class Modification {
 public:
  static void describe(Schema<Modification>& s);
  void configure(const Setup& setup);

  /// Compiles a value that may hold ${...}. Throws Error.
  [[nodiscard]] ruby::Template compile(const Parameter& line, const Setup& setup) const;

  /// Throws Error, and may have changed `record` by then.
  void apply(Record& record, std::string_view tag, ruby::BatchCache& memo) const;

 private:
  struct Replace {
    std::string key;
    Regex expression;
    std::string replacement;

    static void describe(Schema<Replace>& s);
    void configure(const Setup& setup) const;
    void apply(Record& record) const;
  };

  struct Assignment {
    std::string key;
    ruby::Template value;
  };

  void choose_encodings(std::string_view option, const Setup& setup);

  std::optional<Parameter> prepare_value_;
  std::vector<Section> record_sections_;
  std::optional<std::vector<FieldPath>> remove_keys_;
  std::optional<std::vector<std::string>> whitelist_;
  std::vector<Replace> replacements_;
  std::optional<std::string> char_encoding_;

  ruby::InstanceVariables prepared_;
  std::vector<Assignment> assignments_;
  std::optional<Transcoder> transcoder_;
};

/// Runs `change`. If that throws Error, it puts the record back as it was and returns the message.
template <class Change>
std::optional<std::string> change_or_undo(Record& record, Change&& change) {
  // Values never change in place, so the top-level fields are all that it takes to undo a record's changes.
  thread_local std::vector<Field> original;
  original.assign(record.fields().begin(), record.fields().end());
  try {
    change();
    return std::nullopt;
  } catch (const Error& error) {
    record.assign(Value::object(original));
    return error.what();
  }
}

/// A record with only those fields of `record` that `keys` names, in the order of `keys`.
Record with_only(const Record& record, std::span<const std::string> keys);

}  // namespace lagline
