// The forward source, MessagePack and gzip.

#include "formats/forward_message.h"
#include "tests/fuzz/listening.h"

namespace lagline::fuzz {
namespace {

void check_msgpack(std::string_view bytes) {
  Arena arena;
  const Result<Value> value = MsgpackReader(bytes).read(arena);
  const Result<std::string_view> skipped = MsgpackReader(bytes).skip();
  require_same(value.reason(), skipped.reason(), "skipping a value fails just as reading it does");
  if (!value) return;
  require(*MsgpackScanner().scan(bytes) == skipped->size(), "the scanner finds a value's end");
  std::string once;
  append_msgpack(once, *value);
  std::string twice;
  append_msgpack(twice, *MsgpackReader(once).read(arena));
  require_same(once, twice, "what is written reads back");
}

std::string entries_in(std::string_view entries, bool gzipped) {
  static forward::MessageReader reader;
  const std::string message = forward::encode_packed("t", std::string(entries), {.gzipped = gzipped});
  const Result<forward::Message> read = reader.read(message, 1 << 16, kNow);
  if (!read) return std::string(read.reason());
  std::string text = std::to_string(read->invalid_entries);
  for (auto some = reader.next_entries(); !some.empty(); some = reader.next_entries()) {
    for (const forward::Entry& entry : some) text += fmt::format(" {} {}", epoch_nanos(entry.time), entry.record);
  }
  return text;
}

// Random bytes are seldom valid gzip, so they are also tried as what is packed.
void check_gzip(std::string_view bytes) {
  entries_in(bytes, true);
  std::string packed;
  append_gzip(packed, bytes);
  require_same(entries_in(bytes, false), entries_in(packed, true), "gzip changes no entry");
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline::fuzz;
  static std::array<Listening, 3> sources{
      Listening("@type forward\nchunk_size_limit 64k"),
      Listening(
          "@type forward\nchunk_size_limit 64k\nskip_invalid_event true\nadd_tag_prefix in\nsource_address_key at"),
      Listening("@type forward\n<security>\nself_hostname h\nshared_key k\n</security>")};
  std::string_view input = text_of(data, size);
  if (input.starts_with('m')) {
    check_msgpack(input.substr(1));
  } else if (input.starts_with('z')) {
    check_gzip(input.substr(1));
  } else {
    check_one_of(sources, input);
  }
  return 0;
}
