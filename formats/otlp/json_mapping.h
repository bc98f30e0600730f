#pragma once

// OTLP's JSON is protobuf's, but with ids in hex. Everything else in this folder works on protobuf alone.

#include <string>

#include "formats/otlp/schema.h"

namespace lagline::otlp {

enum class Format { Protobuf, Json };

/// Ignores unknown keys. Also takes keys in snake_case, severities by name and ids in base64, as protobuf's own JSON
/// has them. Adds the faults that repair_json() has mended to `repairs`. Throws Error.
std::string json_to_protobuf(Message message, std::string_view json, size_t& repairs);

/// `protobuf` must be valid, with the items of each repeated field together.
void append_as_json(std::string& out, Message message, std::string_view protobuf);

}  // namespace lagline::otlp
