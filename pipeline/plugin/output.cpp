#include "pipeline/plugin/output.h"

#include "pipeline/flow/delivery_stats.h"

namespace lagline {

void OutputHandle::write(Batch& batch, Transaction& transaction) const {
  const size_t count = batch.records.size();
  if (count == 0) return;
  reporter_.count_in(count);
  show_to_taps(batch);
  DeliverySample sample = sample_of(batch);
  output_->write(batch, transaction);
  count_at_commit(count, std::move(sample), transaction);
}

bool OutputHandle::offer(Batch& batch, Transaction& transaction) const {
  const size_t count = batch.records.size();
  reporter_.count_in(count);
  show_to_taps(batch);
  DeliverySample sample = sample_of(batch);
  if (!output_->offer(batch, transaction)) {
    reporter_.count_dropped("overflow", count, [] { return "the buffer is full, and its <store> says ignore_error"; });
    return false;
  }
  count_at_commit(count, std::move(sample), transaction);
  return true;
}

/// The router shows what an output emits again, with its new tags.
void OutputHandle::show_to_taps(const Batch& batch) const {
  if (!reporter_.tap_point().is_tapped()) return;
  const bool emits_again = !output_->is_destination() && output_->counts_its_deliveries();
  if (!emits_again) reporter_.tap_point().show(batch);
}

DeliverySample OutputHandle::sample_of(const Batch& batch) const {
  if (!output_->is_destination()) return {};
  deliveries_.note_arrivals(batch);
  if (output_->counts_its_deliveries()) return {};
  DeliverySample sample = deliveries_.begin_sample();
  sample.add(batch);
  return sample;
}

void OutputHandle::count_at_commit(size_t count, DeliverySample sample, Transaction& transaction) const {
  transaction.set_effects_output(reporter_.id());
  if (output_->counts_its_deliveries()) return;
  transaction.after_commit([this, count, sample = std::move(sample)] {
    reporter_.count_out(count);
    deliveries_.note_delivery(sample);
  });
}

}  // namespace lagline
