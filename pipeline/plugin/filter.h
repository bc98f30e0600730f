#pragma once

#include <string>

#include "pipeline/batch.h"
#include "pipeline/schema/schema.h"

namespace lagline {

class HoldingFilter;
class Transaction;

/// What a filter decided about one record.
struct FilterResult {
  enum class Kind { Keep, Drop, Reject };

  static FilterResult keep() { return {Kind::Keep}; }
  /// The user asked for such records to go.
  static FilterResult drop() { return {Kind::Drop}; }
  /// The filter failed on it. It is counted, logged, and sent to the @ERROR label as it now stands.
  static FilterResult reject(std::string why) { return {Kind::Reject, std::move(why)}; }

  Kind kind;
  std::string why;
};

class Filter : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Filter;

  /// Any thread may call it, and several at once.
  virtual void apply(Batch& batch, Batch& rejected, Reporter& reporter) const = 0;
  /// Called with what apply() left, for a filter with an effect that must keep the records' order, such as printing.
  virtual void observe(const Batch& /*batch*/, Transaction& /*transaction*/) const {}
  /// Null unless it holds records back.
  [[nodiscard]] virtual const HoldingFilter* as_holding() const { return nullptr; }

 protected:
  static void set_aside(const Record& record, const FilterResult& result, Batch& rejected, Reporter& reporter);
};

/// Makes a Filter of a struct with `FilterResult filter(Record&) const` or `FilterResult filter(Record&, string_view
/// tag) const`. If the struct names a type PerBatch, filter() gets one as a third argument, which is new for each
/// batch.
template <class T>
class RecordFilter final : public Filter, public T {
 public:
  void apply(Batch& batch, Batch& rejected, Reporter& reporter) const override {
    if constexpr (requires { typename T::PerBatch; }) {
      typename T::PerBatch shared;
      sift(batch, rejected, reporter, [&](Record& record) { return this->filter(record, batch.tag, shared); });
    } else if constexpr (requires(Record & record) { this->filter(record, batch.tag); }) {
      sift(batch, rejected, reporter, [&](Record& record) { return this->filter(record, batch.tag); });
    } else {
      sift(batch, rejected, reporter, [&](Record& record) { return this->filter(record); });
    }
  }

 private:
  template <class Judge>
  static void sift(Batch& batch, Batch& rejected, Reporter& reporter, Judge judge) {
    auto kept = batch.records.begin();
    for (Record& record : batch.records) {
      const FilterResult result = judge(record);
      if (result.kind == FilterResult::Kind::Keep) {
        *kept++ = record;
      } else {
        set_aside(record, result, rejected, reporter);
      }
    }
    batch.records.erase(kept, batch.records.end());
  }
};

template <class T>
using RegisterFilter = Register<RecordFilter<T>, T>;

}  // namespace lagline
