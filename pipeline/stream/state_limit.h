#pragma once

#include "formats/error.h"

namespace lagline {

/// Thrown by a query whose state has outgrown its limit. The query cannot go on, but nothing else need stop.
class StateLimitReached : public Error {
 public:
  using Error::Error;
};

}  // namespace lagline
