#pragma once

// The stored form of a value. Unlike MessagePack it gives each container's size in bytes, so that a reader steps
// over the fields that it does not want without walking them.
//
//   value  = kind (1 byte), then by kind:
//            null, false, true: nothing        integer, time: zigzag varint     real: 8 bytes
//            numeral, text: varint size, bytes
//            array, object: size of the rest (4 bytes), varint count, members
//   member = a value in an array; varint key size, key, value in an object

#include "formats/bytes.h"
#include "formats/field_selection.h"
#include "formats/record.h"

namespace lagline {

// These values are stored on disk: add new ones at the end, and never renumber.
enum class PackedKind : uint8_t { Null, False, True, Integer, Real, Numeral, Time, Text, Array, Object };

void pack(ByteWriter& out, const Value& value);

/// Text in the result views the reader's bytes; containers lie in `arena`. Throws Error on malformed bytes.
Value unpack(ByteReader& in, Arena& arena);

/// A record's fields, then its metadata if it has any. Nothing may follow it, and its time is left to the caller.
inline void pack(ByteWriter& out, const Record& record) {
  pack(out, record.object());
  if (record.metadata != nullptr) pack(out, *record.metadata);
}
Record unpack_record(ByteReader& in, Instant time, Arena& arena);
/// What follows a record's fields. Null if nothing does.
const Value* unpack_metadata(ByteReader& in, Arena& arena);

/// Like unpack(), but an object keeps only the selected fields.
Value unpack_selected(ByteReader& in, const FieldSelection& selection, Arena& arena);

}  // namespace lagline
