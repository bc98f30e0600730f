#pragma once

// A config gives a stream by its name or by its ARN.

#include "formats/value.h"

namespace lagline::kinesis {

inline bool is_arn(std::string_view stream) { return stream.starts_with("arn:"); }

inline std::string_view name_in(std::string_view stream) { return stream.substr(stream.rfind('/') + 1); }

/// The member of a request that says which stream it is about.
inline Field stream_field(std::string_view stream) {
  return {is_arn(stream) ? "StreamARN" : "StreamName", Value::text(stream)};
}

}  // namespace lagline::kinesis
