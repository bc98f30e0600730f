#include "pipeline/plugin/output.h"

namespace lagline {

void Outlet::write(Batch& batch, Transaction& transaction) const {
  const size_t count = batch.records.size();
  if (count == 0) return;
  reporter_.count_in(count);
  output_->write(batch, transaction);
  book(count, transaction);
}

bool Outlet::offer(Batch& batch, Transaction& transaction) const {
  const size_t count = batch.records.size();
  reporter_.count_in(count);
  if (!output_->offer(batch, transaction)) {
    reporter_.count_dropped("overflow", count, [] { return "the buffer is full, and its <store> says ignore_error"; });
    return false;
  }
  book(count, transaction);
  return true;
}

void Outlet::book(size_t count, Transaction& transaction) const {
  transaction.sign_effects(reporter_.id());
  if (!output_->counts_its_deliveries()) transaction.after_commit([this, count] { reporter_.count_out(count); });
}

}  // namespace lagline
