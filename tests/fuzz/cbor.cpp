// The CBOR of the Kinesis API.

#include "formats/cbor.h"

#include "tests/fuzz/checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  Arena arena;
  const Result<Value> value = read_cbor(fuzz::text_of(data, size), arena);
  if (!value) return 0;
  const std::string once = to_cbor(*value, "Data");
  const Result<Value> again = read_cbor(once, arena);
  fuzz::require(bool{again}, "what is written is CBOR");
  fuzz::require_same(once, to_cbor(*again, "Data"), "what is written reads back");
  return 0;
}
