#pragma once

// A block is the stored form of a batch of records. Log records mostly have the same keys in the same order, so a block
// stores each key once, and each such list of keys, a shape, once. The values are in a column for each key, where they
// compress well, and where a reader passes over those that it does not want.
//
//   block   = a section for the head, then a section for each large column
//   section = varint of twice its size, plus 1 if it is compressed; if so, the size as stored (4) and an LZ4 block,
//             else its bytes
//   head    = varint count of records, table of trails (see trail.h), varint count of keys, keys, varint count of
//             shapes, shapes, columns
//   key     = varint number of the key whose object it is in, name. Keys count from 1, and 0 stands for the record.
//   shape   = varint number of the key whose objects have it, varint count, the varint number of each member's key
//   column  = varint of its size plus 1, and its bytes; or 0 if it has a section
//
// The first column has each record's context, the second its data, and the others each belong to a key:
//
//   context = zigzag varint of its time less the one before, varint of twice the reference to its trail plus 1 if
//             packed metadata follows, that metadata, what the block's owner adds
//   value   = 0x80 plus the size of a short text, and its bytes; or 0x40 plus the place, from 0, of the same text among
//             the column's first 62 short texts; or 0x7E and a real's thousandths as a zigzag varint; or 0x7F and the
//             varint number of a shape, whose members are the next values in their columns; or a packed value (see
//             packed.h)
//
// The first time is relative to the first trail's first read. An object is packed whole if the tables have no room for
// its keys, or if the block has too few records for shapes to pay.

#include <cstddef>
#include <cstdint>

namespace lagline::block {

constexpr uint8_t kKnownText = 0x40;
constexpr size_t kMostKnownTexts = 62;
constexpr uint8_t kThousandths = 0x7E;
constexpr uint8_t kShapedObject = 0x7F;
constexpr uint8_t kShortText = 0x80;
constexpr size_t kLongestShortText = 0x7F;
/// Objects that lie deeper are packed.
constexpr int kDeepestShape = 8;

}  // namespace lagline::block
