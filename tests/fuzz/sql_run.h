#pragma once

// Runs SQL over a few awkward records.

#include "formats/json.h"
#include "pipeline/batch.h"
#include "pipeline/sql/program.h"
#include "pipeline/sql/syntax/parser.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {

constexpr std::string_view kSchema =
    "CREATE STREAM S (I INTEGER, B BIGINT, D DECIMAL(6,2), F DOUBLE, V VARCHAR(40), T TIMESTAMP, Y BOOLEAN);";
constexpr std::string_view kRecords = R"({"i":1,"b":2,"d":3.25,"f":0.5,"v":"a,b é","t":"2021-01-01 00:00:01","y":true}
{"i":-2147483648,"b":-9223372036854775808,"d":-9999.99,"f":-1e308,"v":"","t":"0001-01-01 00:00:00","y":false}
{}
{"i":2147483647,"b":9223372036854775807,"d":9999.99,"f":1e308,"v":"12","t":"9999-12-31 23:59:59.999"}
{"i":1,"b":0,"d":0,"f":0,"v":"2021-01-01 00:00:01","t":"2021-01-01 00:00:02"}
)";
constexpr uint64_t kStateLimit = 1 << 20;

/// `code` is statements over the stream S, or just a SELECT. Throws Error.
inline sql::Application application_of(std::string_view code) {
  sql::Application application;
  sql::parse_script(kSchema, {"schema.sql", 1, 1}, application.script);
  const std::string_view start = code.starts_with("SELECT") ? "CREATE PUMP P AS INSERT INTO O " : "";
  sql::parse_script(std::string(start).append(code), {"fuzz.sql", 1, 1}, application.script);
  return application;
}

class Run {
 public:
  explicit Run(const sql::Application& application, int64_t now = epoch_millis(kNow))
      : application_(application), now_(now) {
    compile();
  }

  [[nodiscard]] int64_t now() const { return now_; }

  void feed(std::string_view lines) {
    static JsonReader reader;
    for (int count = 0; count < 8 && !lines.empty(); ++count) {
      Arena arena;
      const std::string_view line = take_part(lines, '\n');
      const Result<Value> record = reader.read(line, arena);
      program_->advance(now_ += 700);
      program_->push({record && record->is_object() ? *record : Value::text(line), now_});
    }
  }

  [[nodiscard]] std::string save() {
    ByteWriter state;
    program_->save(state);
    return state.str();
  }

  /// Throws Error.
  void restore(std::string_view state) { program_->restore(sql::SavedProgram(state)); }

  void restart() {
    const std::string state = save();
    require(attempt([&] { compile(); }), "what has compiled compiles again");
    const sql::SavedProgram saved(state);
    require(std::ranges::equal(program_->pumps(), saved.pumps, &sql::Pump::is_unchanged_from),
            "the same SQL has the same pumps");
    require(attempt([&] { restore(state); }), "a saved state can be restored");
  }

  void finish() {
    [[maybe_unused]] const auto times = {program_->next_deadline(), program_->oldest_open()};
    program_->finish();
    for (const Record& row : rows_.records) to_json(row.object());
  }

 private:
  void compile() {
    program_.emplace(application_, kNow, kStateLimit);
    for (const sql::ast::Name& name : program_->usual_outputs()) {
      program_->subscribe(name, [this](int64_t) -> Record& { return rows_.add(kNow); });
    }
  }

  const sql::Application& application_;
  Batch rows_{""};
  std::optional<sql::Program> program_;
  int64_t now_;
};

}  // namespace lagline::fuzz
