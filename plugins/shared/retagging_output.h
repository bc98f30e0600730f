#pragma once

#include "pipeline/plugin/output.h"
#include "pipeline/ruby/expression.h"

namespace lagline {

/// An output that changes each record, and emits it again with a new tag.
class RetaggingOutput : public Output {
 public:
  static void describe(Schema<RetaggingOutput>& s);
  void configure(const Setup& setup);

  [[nodiscard]] bool counts_its_deliveries() const override { return true; }
  [[nodiscard]] bool is_destination() const override { return false; }
  void write(Batch& batch, Transaction& transaction) const override;

 protected:
  /// Returns the new tag. Throws Error, after which the record goes unchanged to @ERROR.
  virtual Value change(Record& record, std::string_view tag, ruby::BatchCache& memo) const = 0;

 private:
  void reject(const Record& record, const std::string& why, Batch& rejected) const;

  std::optional<Parameter> label_;
  Location tag_at_;
  const Routes* routes_ = nullptr;
  const Routes* error_routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

}  // namespace lagline
