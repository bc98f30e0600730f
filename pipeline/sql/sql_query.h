#pragma once

#include "pipeline/sql/program.h"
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

  [[nodiscard]] std::string fingerprint() const override { return program_->fingerprint(); }
  void save(ByteWriter& out) const override { program_->save(out); }
  void restore(ByteReader& in) override { program_->restore(in); }
  [[nodiscard]] std::optional<Instant> oldest_open() const override;

 private:
  void compile();
  void report(const FailedRow& row);

  const Application application_;
  const Settings settings_;
  const Stream& stream_;
  const Clock& clock_;
  Reporter& reporter_;
  std::optional<Program> program_;
  std::vector<std::string> tags_;

  Outbox* outbox_ = nullptr;              // of the call in progress
  const StreamRecord* record_ = nullptr;  // likewise
  bool record_has_failed_ = false;
};

}  // namespace lagline::sql
