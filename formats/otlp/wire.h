#pragma once

// Protobuf's fields, read and written with protozero.

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <optional>

#include "formats/error.h"
#include "formats/otlp/schema.h"

namespace lagline::otlp {

using WireType = protozero::pbf_wire_type;

constexpr WireType wire_type_of(Type type) {
  switch (type) {
    case Type::String:
    case Type::Bytes:
    case Type::Id:
    case Type::Message: return WireType::length_delimited;
    case Type::Flags: return WireType::fixed32;
    case Type::Time:
    case Type::Double: return WireType::fixed64;
    default: return WireType::varint;
  }
}

struct WireField {
  uint32_t number = 0;
  WireType wire_type = WireType::unknown;
  uint64_t bits = 0;       // of a number
  std::string_view bytes;  // of anything else
};

class WireReader {
 public:
  explicit WireReader(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field, if there is one. Throws Error.
  bool next() try {
    if (!reader_.next()) return false;
    field = {reader_.tag(), reader_.wire_type()};
    if (field.wire_type == WireType::length_delimited) {
      const protozero::data_view view = reader_.get_view();
      field.bytes = {view.data(), view.size()};
    } else {
      field.bits = field.wire_type == WireType::varint    ? reader_.get_uint64()
                   : field.wire_type == WireType::fixed64 ? reader_.get_fixed64()
                                                          : reader_.get_fixed32();
    }
    return true;
  } catch (const protozero::end_of_buffer_exception&) {
    fail("it is not protobuf, or is cut short");
  } catch (const protozero::exception&) {
    fail("it is not protobuf");
  }
  /// The same for the fields with one number.
  bool next(uint32_t number) {
    while (next()) {
      if (field.number == number) return true;
    }
    return false;
  }

  WireField field;

 private:
  protozero::pbf_reader reader_;
};

/// The last field with this number, or else an empty one, which is protobuf's default. Throws Error.
inline WireField last_field(std::string_view message, uint32_t number) {
  WireField last;
  for (WireReader in(message); in.next(number);) last = in.field;
  return last;
}

inline void write_bytes(std::string& out, uint32_t number, std::string_view bytes) {
  protozero::pbf_writer(out).add_bytes(number, bytes.empty() ? "" : bytes.data(), bytes.size());
}

inline void write_number(std::string& out, uint32_t number, Type type, uint64_t bits) {
  protozero::pbf_writer writer(out);
  switch (wire_type_of(type)) {
    case WireType::fixed32: return writer.add_fixed32(number, static_cast<uint32_t>(bits));
    case WireType::fixed64: return writer.add_fixed64(number, bits);
    default: return writer.add_uint64(number, bits);
  }
}

// protozero's own nested writer leaves out an empty message, but to OTLP an empty array is not the same as none.

/// Returns where the message's fields start, for close_message().
inline size_t open_message(std::string& out, uint32_t number) {
  write_bytes(out, number, "");
  return out.size();
}

inline void close_message(std::string& out, size_t start) {
  char length[protozero::max_varint_length];
  out.replace(start - 1, 1, length, protozero::add_varint_to_buffer(length, out.size() - start));
}

}  // namespace lagline::otlp
