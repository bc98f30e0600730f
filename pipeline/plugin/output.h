#pragma once

#include "pipeline/batch.h"
#include "pipeline/plugin/schema.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

class Output : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Output;

  /// Encodes the batch and adds its delivery to `transaction`: a frame for a log, or an effect to run before the
  /// commit. It runs on several threads at once and in any order, so it must have no effect of its own. It may
  /// change the batch, which is freed when it returns.
  virtual void write(Batch& batch, Transaction& transaction) const = 0;
};

}  // namespace lagline
