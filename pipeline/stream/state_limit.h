#pragma once

#include "formats/error.h"

namespace lagline {

/// Thrown when a query's state exceeds its limit. That query must stop, but everything else can continue.
class StateLimitReached : public Error {
 public:
  using Error::Error;
};

}  // namespace lagline
