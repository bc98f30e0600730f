#pragma once

#include "pipeline/plugin/testable.h"
#include "plugins/input/tail/options.h"

namespace lagline::tail {

/// Reads sample lines as a followed file is read to its end. Throws Error.
void read_sample_lines(const SampleReader::Sample& sample, const Options& options, Reporter& reporter,
                       const Clock& clock, Emitter& emitter);

}  // namespace lagline::tail
