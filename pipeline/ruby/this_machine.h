#pragma once

#include "pipeline/ruby/runtime/host.h"

namespace lagline {

/// The real environment, host name, addresses and files.
const ruby::Host& this_machine();

}  // namespace lagline
