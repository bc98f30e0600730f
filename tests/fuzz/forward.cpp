// The forward source, MessagePack, gzip, zstd, and the report of a lagline upstream.

#include "formats/forward_message.h"
#include "formats/gzip.h"
#include "formats/zstd.h"
#include "pipeline/senders/sender_report.h"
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

std::string entries_in(std::string_view entries, std::optional<Compression> compression) {
  static forward::MessageReader reader;
  const std::string message = forward::encode_packed("t", std::string(entries), {.compression = compression});
  const Result<forward::Message> read = reader.read(message, 1 << 16, kNow);
  if (!read) return std::string(read.reason());
  std::string text = std::to_string(read->invalid_entries);
  for (auto some = reader.next_entries(); !some.empty(); some = reader.next_entries()) {
    for (const forward::Entry& entry : some) text += fmt::format(" {} {}", epoch_nanos(entry.time), entry.record);
  }
  return text;
}

// Random bytes are seldom valid gzip or zstd, so they are also tried as what is compressed.
void check_compression(std::string_view bytes) {
  for (const Compression format : {Compression::Gzip, Compression::Zstd}) {
    entries_in(bytes, format);
    std::string compressed;
    format == Compression::Gzip ? append_gzip(compressed, bytes) : append_zstd(compressed, bytes);
    require_same(entries_in(bytes, std::nullopt), entries_in(compressed, format), "compression changes no entry");
  }
}

// Random bytes are seldom a valid report, so they are edits to one.
void check_report(std::string_view edits, Listening& source) {
  SenderReport good{.name = "web-1", .sent = kNow, .clock_offset = Duration(5), .waiting = Backlog{"file a"}};
  good.troubles.push_back({1, false, {.subject = "tail", .reason = "It is late.", .since = kNow}});
  good.runs.push_back({1, false, Trail(kNow).continued(Duration(7), kNow)});
  std::string report = good.encode();
  for (; edits.size() >= 2; edits.remove_prefix(2)) report[static_cast<uint8_t>(edits[0]) % report.size()] = edits[1];
  source.check(forward::encode_packed("t", "\x92\x01\x80\x92\x02\x80", {.report = report}));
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
    check_compression(input.substr(1));
  } else if (input.starts_with('r')) {
    check_report(input.substr(1), sources[0]);
  } else {
    check_one_of(sources, input);
  }
  return 0;
}
