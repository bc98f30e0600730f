#include "formats/text.h"
#include "pipeline/stream/embedded_stream.h"

namespace lagline {
namespace {

struct Embedded final : EmbeddedStream {
  std::string stream_name;
  int64_t shards = 0;
  Duration retention;
  std::optional<ByteSize> retention_size;

  static void describe(Schema<Embedded>& s) {
    s.summary("A durable, sharded stream under root_dir. It is what a <stream> is without @type.");
    s.argument("name", &Embedded::stream_name).required().help("Up to 128 letters, digits, _, - and dots.");
    s.option("shards", &Embedded::shards)
        .defaults_to("1")
        .at_least("1")
        .at_most("10000")
        .help("How many shards divide the partition keys. Changing it closes the shards and opens new ones.");
    s.option("retention", &Embedded::retention)
        .defaults_to("24h")
        .at_least("1s")
        .help("How long records are kept, read or not. Some stay up to a tenth longer.");
    s.option("retention_size", &Embedded::retention_size)
        .at_least("256k")
        .help("Most bytes to keep; the oldest records go first, read or not.");
  }

  void configure(const Setup& setup) {
    // The name becomes a folder's.
    const auto allowed = [](char c) { return is_word_char(c) || c == '-' || c == '.'; };
    if (stream_name.size() > 128 || !std::ranges::all_of(stream_name, allowed) || stream_name == "." ||
        stream_name == "..") {
      fail("a stream's name is up to 128 letters, digits, _, - and dots, unlike \"{}\"", printable(stream_name));
    }
    define(stream_name, static_cast<uint32_t>(shards), {retention, retention_size ? retention_size->bytes : UINT64_MAX},
           setup);
  }
};

const Register<Embedded> registered{"embedded"};

}  // namespace
}  // namespace lagline
