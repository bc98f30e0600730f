#include "formats/text.h"
#include "pipeline/stream/embedded_stream.h"

namespace lagline {
namespace {

constexpr Metric kRetainedBytes{"lagline_stream_retained_bytes", "Size on disk of an embedded stream."};

struct Embedded final : EmbeddedStream {
  enum class Quotas { None, Kinesis };

  std::string stream_name;
  std::optional<int64_t> shards;
  Duration retention;
  std::optional<ByteSize> retention_size;
  bool expire_unread = false;
  Quotas quotas = Quotas::None;

  static void describe(Schema<Embedded>& s) {
    s.summary("A durable, sharded stream under root_dir. It is what a <stream> is without @type.");
    s.argument("name", &Embedded::stream_name).required().help("Up to 128 letters, digits, _, - and dots.");
    s.option("shards", &Embedded::shards)
        .at_least("1")
        .at_most("10000")
        .help("How many shards divide the partition keys; a new stream has 1 by default. Changing it reshards.");
    s.option("retention", &Embedded::retention)
        .defaults_to("24h")
        .at_least("1s")
        .help("How long records are kept; longer if a consumer has yet to read them. Some stay up to a tenth longer.");
    s.option("expire_unread", &Embedded::expire_unread)
        .defaults_to("false")
        .help("Remove records at their retention even if a consumer has not read them, as Kinesis does.");
    s.option("retention_size", &Embedded::retention_size)
        .at_least("256k")
        .help("Most bytes to keep; the oldest records go first, read or not.");
    s.option("quotas", &Embedded::quotas)
        .one_of({"none", "kinesis"})
        .defaults_to("none")
        .help("With kinesis, clients of kinesis_api are throttled at Kinesis's rates for each shard.");
  }

  void configure(const Setup& setup) {
    if (!is_valid_name(stream_name)) {
      fail("a stream's name is up to 128 letters, digits, _, - and dots, unlike \"{}\"", printable(stream_name));
    }
    define({stream_name,
            shards,
            {retention, retention_size ? retention_size->bytes : UINT64_MAX, expire_unread},
            quotas == Quotas::Kinesis},
           setup.clock(), setup.reporter());
    setup.metrics().add([this](MetricWriter& out) {
      const auto segments = log().segments();
      const uint64_t bytes = segments.empty() ? 0 : segments.back().end - segments.front().start;
      out.gauge(kRetainedBytes, {{"stream", name()}}, static_cast<double>(bytes));
    });
  }
};

const Register<Embedded> registered{"embedded"};

}  // namespace
}  // namespace lagline
