#pragma once

#include "formats/value_limit.h"
#include "pipeline/plugin/parser.h"

namespace lagline {

// The reason under which a parser's bad lines are counted.
constexpr std::string_view kUnmatchedLine = "unmatched_line";
constexpr std::string_view kBadTime = "bad_time";

/// The limit on the records from one line, and on the pairs in an LTSV line. Each takes far more memory than its text.
constexpr size_t kMaxPartsOfLine = size_t{1} << 18;
constexpr Failure kTooManyRecords{"it holds more than 262,144 records"};

/// The reason under which a line is counted when reading it gives this failure.
inline std::string_view reason_to_count(Failure failure) {
  return failure.reason == kTooManyValues.reason ? kTooManyValuesReason : kUnmatchedLine;
}

/// One text to parse, and where the outcome goes.
struct Line {
  std::string_view text;
  Instant time;   // for a record that has none of its own
  bool has_time;  // `time` is that of the record which the text was in, and not just the clock's
  Batch& batch;
  size_t index;
  const Parser::OnBadLine& on_bad_line;

  /// Adds a record with these fields, and with `time` as an estimate.
  Record& add_record(const Value& object = Value::object({})) const {
    Record& record = object.fields().empty() ? batch.add(time) : batch.add(time, object);
    record.time_is_estimated = true;
    return record;
  }
  void reject(std::string_view reason, std::string_view cause, std::string_view part = {}) const {
    on_bad_line({index, reason, cause, part});
  }
};

/// Makes a Parser of a struct with `void read(const Line&) const`, and with `line_grouping` if it joins lines. If it
/// has `start_batch(Batch&, size_t line_count)`, each batch's lines follow a call of that on the same thread.
template <class T>
class LineParser final : public Parser, public T {
 public:
  explicit LineParser(const Clock& clock) : clock_(clock) {}

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    const Instant now = clock_.now();
    start(batch, lines.size());
    for (size_t index = 0; index < lines.size(); ++index) {
      this->read({lines[index], now, false, batch, index, on_bad_line});
    }
  }

  void parse_fields(const Fields& fields, Batch& batch, const OnBadLine& on_bad_line) const override {
    start(batch, fields.texts.size());
    for (size_t index = 0; index < fields.texts.size(); ++index) {
      this->read({fields.texts[index], fields.times[index], true, batch, index, on_bad_line});
      fields.ends[index] = batch.records.size();
    }
  }

  [[nodiscard]] const LineGrouping* grouping() const override {
    if constexpr (requires { this->line_grouping; }) {
      return &this->line_grouping;
    } else {
      return nullptr;
    }
  }

  [[nodiscard]] bool takes_pieces() const override {
    return requires { T::kTakesPieces; };
  }

 private:
  void start(Batch& batch, size_t line_count) const {
    if constexpr (requires { this->start_batch(batch, line_count); }) this->start_batch(batch, line_count);
  }

  const Clock& clock_;
};

/// A static instance adds such a struct to the registry.
template <class T>
struct RegisterParser {
  explicit RegisterParser(std::string_view name) { register_plugin({Parser::kKind, name, &describe<T>, &make}); }

  static std::unique_ptr<Plugin> make(const Setup& setup, std::span<const std::string_view> system_keys) {
    auto parser = std::make_unique<LineParser<T>>(setup.clock());
    return configure<T>(*parser, setup, false, system_keys) ? std::move(parser) : nullptr;
  }
};

}  // namespace lagline
