// OTLP's requests and answers. The first byte is j for JSON, and anything else for protobuf.

#include "formats/otlp/request_reader.h"
#include "formats/otlp/request_writer.h"
#include "formats/otlp/response.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {
namespace {

using otlp::Format;

std::string protobuf_of(std::string_view request, Format format) {
  size_t repairs = 0;
  return format == Format::Json ? json_to_protobuf(otlp::Message::Request, request, repairs) : std::string(request);
}

/// The request after its way through the source and the output. Empty if it had text that is not UTF-8.
std::string relayed(const otlp::RequestReader& reader, Format format) {
  otlp::RequestWriter writer(format, Value::object({}));
  uint64_t count = 0;
  reader.for_each([&](const otlp::RequestReader::LogRecord& log_record) {
    Arena arena;
    Record record(arena, kNow, log_record.shared.fields);
    const otlp::RequestReader::Times times = otlp::RequestReader::read(log_record, record);
    record.time = times.event.value_or(times.observed.value_or(kNow));
    record.time_is_estimated = !times.event;
    writer.add(record);
    ++count;
  });
  constexpr size_t kLimit = 300;
  uint64_t first = 0;
  for (const uint64_t run : writer.counts_within(kLimit)) {
    require(run == 1 || writer.request(first, run).size() <= kLimit, "requests keep to their limit");
    first += run;
  }
  require(first == count, "every record is in a request");
  return writer.replaced_bytes() == 0 ? writer.request(0, count) : "";
}

void check_request(std::string_view input, Format format) {
  std::string protobuf;
  std::optional<otlp::RequestReader> reader;
  attempt([&] { reader.emplace(protobuf = protobuf_of(input, format), 1 << 20); });
  if (!reader) return;
  for (const Format out : {Format::Protobuf, Format::Json}) {
    const std::string once = relayed(*reader, out);
    if (once.empty()) continue;
    const std::string again = protobuf_of(once, out);
    require_same(once, relayed({again, UINT64_MAX}, out), "in and out again changes nothing");
  }
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  if (size == 0) return 0;
  const otlp::Format format = data[0] == 'j' ? otlp::Format::Json : otlp::Format::Protobuf;
  const std::string_view input = fuzz::text_of(data, size).substr(1);
  fuzz::check_request(input, format);
  otlp::ErrorStatus::decode(input, format);
  otlp::ErrorStatus::decode_trailer(input);
  otlp::PartialSuccess::decode(input, format);
  if (const Result<otlp::GrpcMessage> message = otlp::GrpcMessage::in(input)) {
    fuzz::require_same(message->framed(), input, "a gRPC message is framed as it came");
  }
  return 0;
}
