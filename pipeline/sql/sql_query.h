#pragma once

#include "pipeline/sql/pump_rebuild.h"
#include "pipeline/stream/query.h"

namespace lagline::sql {

/// An application as a query over a stream. The rows of its stream S leave with the tag `tag`.S.
class SqlQuery final : public Query {
 public:
  struct Settings {
    std::string tag;
    std::vector<ast::Name> outputs;  // none for the usual ones
    uint64_t state_limit = kDefaultStateLimit;
  };

  /// Throws Error.
  SqlQuery(Application application, Settings settings, const Stream& stream, const Clock& clock, Reporter& reporter);

  [[nodiscard]] const std::vector<std::string>& tags() const { return tags_; }

  [[nodiscard]] FieldSelection fields() const override { return program_->fields(); }
  void process(std::span<const StreamRecord> records, Instant now, Outbox& out) override;
  void advance(Instant now, Outbox& out) override;
  [[nodiscard]] std::optional<Instant> next_deadline() const override;
  void finish(Outbox& out) override;
  void rewind(Instant from, Instant to, Outbox& out) override;
  [[nodiscard]] std::optional<Duration> shortest_window() const override;

  [[nodiscard]] std::optional<Instant> oldest_open() const override;
  [[nodiscard]] History history() const override;
  [[nodiscard]] std::optional<std::string> why_never_empty() const override { return program_->why_never_empty(); }
  void save(ByteWriter& out) override { program_->save(out); }
  void save_progress(ByteWriter& out) override { program_->save_progress(out); }
  std::optional<Instant> restore(const Saved& saved) override;
  void end_rebuild() override;
  void resume(Instant now, Outbox& out) override;

 private:
  void compile();
  void compile_into(std::optional<Program>& program);
  Program& running() { return scratch_ ? *scratch_ : *program_; }
  void report(const FailedRow& row);

  const Application application_;
  const Settings settings_;
  const Stream& stream_;
  const Clock& clock_;
  Reporter& reporter_;
  std::optional<Program> program_;
  std::vector<std::string> tags_;

  // From restore() to resume().
  std::string saved_bytes_;
  std::optional<SavedProgram> saved_;
  std::optional<PumpRebuild> rebuild_;
  std::optional<Program> scratch_;

  Outbox* outbox_ = nullptr;              // of the call in progress
  const StreamRecord* record_ = nullptr;  // likewise
  bool record_has_failed_ = false;
};

}  // namespace lagline::sql
