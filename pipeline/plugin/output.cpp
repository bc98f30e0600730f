#include "pipeline/plugin/output.h"

namespace lagline {

void Outlet::write(Batch& batch, Transaction& transaction) const {
  const size_t count = batch.records.size();
  if (count == 0) return;
  reporter_.count_in(count);
  output_->write(batch, transaction);
  transaction.sign_effects(reporter_.id());
  if (!output_->counts_its_deliveries()) transaction.after_commit([this, count] { reporter_.count_out(count); });
}

}  // namespace lagline
