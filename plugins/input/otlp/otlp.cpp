#include "formats/inflater.h"
#include "formats/otlp/request_reader.h"
#include "formats/otlp/response.h"
#include "formats/text.h"
#include "pipeline/context/json_repairs.h"
#include "pipeline/net/http2.h"
#include "pipeline/status/path_monitor.h"
#include "plugins/input/network/listener.h"

namespace lagline::network {
namespace {

using otlp::Format;
using otlp::GrpcCode;

/// Of body_size_limit: what the records of one request may take with their copies of the resource and the scope.
constexpr uint64_t kGrowthByCopies = 32;
/// A batch holds those once, but its outputs write them for every record.
constexpr size_t kMaxCopiedInABatch = 1 << 20;
constexpr size_t kUsualOwnFields = 8;

/// Thrown to answer a request with an error. None of its records is taken.
struct Refusal {
  int status;
  std::string cause;
};

/// Which of the three transports a request uses, and so how it is answered.
class Exchange {
 public:
  explicit Exchange(const HttpRequest& request) {
    const std::string_view header = request.header("Content-Type");
    const std::string type = ascii_lower(trim(header.substr(0, header.find(';'))));
    is_grpc = request.is_http2 && (type == otlp::kGrpcMediaType || type == "application/grpc+proto");
    if (is_grpc || type == otlp::media_type_of(Format::Protobuf)) format = Format::Protobuf;
    if (type == otlp::media_type_of(Format::Json)) format = Format::Json;
  }

  [[nodiscard]] HttpResponse success() const {
    if (is_grpc)
      return {200, otlp::GrpcMessage().framed(), std::string(otlp::kGrpcMediaType), {}, {{"grpc-status", "0"}}};
    return {200, format == Format::Json ? "{}" : "", std::string(otlp::media_type_of(format.value_or(Format::Json)))};
  }

  [[nodiscard]] HttpResponse failure(int status, const std::string& cause) const {
    const GrpcCode code = status == 400                    ? GrpcCode::InvalidArgument
                          : status == 413 || status == 431 ? GrpcCode::ResourceExhausted
                                                           : GrpcCode::Unimplemented;
    if (is_grpc) {
      return {200,
              "",
              std::string(otlp::kGrpcMediaType),
              {{"grpc-status", std::to_string(static_cast<int>(code))},
               {"grpc-message", otlp::percent_encoded(cause)},
               {"grpc-accept-encoding", "identity,gzip,deflate,zstd"}}};
    }
    const Format answered = format.value_or(Format::Json);
    HttpResponse response{status, otlp::ErrorStatus::encode(code, cause, answered),
                          std::string(otlp::media_type_of(answered))};
    if (status == 405) response.headers.emplace_back("Allow", "POST");
    return response;
  }

  bool is_grpc = false;
  std::optional<Format> format;
};

struct Otlp final : Listener {
  std::string tag;
  ByteSize body_size_limit;
  Duration keepalive_timeout{};
  Origin origin;

  static void describe(Schema<Otlp>& s) {
    s.summary(
        "Receives OpenTelemetry's logs by gRPC, or by HTTP as protobuf or JSON, and replies once they are stored. See "
        "[OpenTelemetry](../opentelemetry.md).");
    describe_own_address(s, "127.0.0.1", "4318");
    s.option("tag", &Otlp::tag).defaults_to("otlp").help("The records' tag.");
    s.option("body_size_limit", &Otlp::body_size_limit)
        .defaults_to("32m")
        .at_least("1")
        .at_most("1g")
        .help("Largest request, both as sent and unpacked.");
    s.option("keepalive_timeout", &Otlp::keepalive_timeout)
        .defaults_to("2m")
        .help("A connection that is silent for so long is closed. With 0, never.");
    s.include(&Otlp::origin);
    describe_connections(s);
  }

  void configure(const Setup& setup) {
    if (const auto fault = fault_in_tag(tag)) fail_at(setup.where("tag"), "{}", *fault);
    configure_listener(setup, Sockets::Tcp);
    if (keepalive_timeout > Duration::zero()) limits.silence = keepalive_timeout;
    if (const std::optional<TlsContext>& tls = transport.tls()) tls->negotiate_http2();
    senders_ = &setup.components().path_monitor->senders();
    senders_->add_source(setup);
    late_after_ = setup.components().path_settings.late_after;
    protocol_ = std::make_unique<Http2Protocol>(
        body_size_limit.bytes, *reporter,
        [this](const HttpRequest& request, const HttpReply& reply) { answer(request, reply); },
        [](const HttpRequest& request, int status, const std::string& cause) {
          return Exchange(request).failure(status, cause);
        });
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {tag}; }

  void greet(Connection& connection) override { protocol_->greet(connection); }
  size_t receive(Connection& connection, std::string_view bytes) override {
    return protocol_->receive(connection, bytes);
  }

 private:
  void answer(const HttpRequest& request, const HttpReply& reply) {
    const Exchange exchange(request);
    try {
      std::string room;
      take(checked(protobuf_in(request, exchange, room)), request.peer);
      batcher.after_commit([reply, exchange] { reply.send(exchange.success()); });
    } catch (const Refusal& refusal) {
      const auto explain = [&] {
        return fmt::format("refusing a request from {} for {}: {}", request.peer.to_string(), printable(request.path),
                           refusal.cause);
      };
      // SDKs send their traces and metrics to the same address, and those are no lost records.
      if (refusal.status == 404 || refusal.status == 405) {
        reporter->count_event("not_for_logs", 1, explain);
      } else {
        reporter->count_dropped(refusal.status == 413 ? kMessageTooLarge : kBadMessage, 1, explain);
      }
      reply.send(exchange.failure(refusal.status, refusal.cause));
    }
  }

  /// A view of the request or of `room`.
  std::string_view protobuf_in(const HttpRequest& request, const Exchange& exchange, std::string& room) const {
    const std::string_view path = exchange.is_grpc ? otlp::kGrpcPath : otlp::kHttpPath;
    if (request.path != path) throw Refusal{404, fmt::format("only logs are taken here, at {}", path)};
    if (request.method != "POST") throw Refusal{405, "the method must be POST"};
    if (!exchange.format) throw Refusal{415, "the Content-Type must be application/x-protobuf or application/json"};

    std::string_view body = request.body;
    std::string_view encoding = request.header("Content-Encoding");
    if (exchange.is_grpc) {
      const Result<otlp::GrpcMessage> message = otlp::GrpcMessage::in(body);
      if (!message) throw Refusal{400, fmt::format("bad body: {}", message.reason())};
      body = message->bytes;
      encoding = message->is_compressed ? request.header("grpc-encoding") : "";
      if (message->is_compressed && encoding.empty()) throw Refusal{400, "it is compressed, but has no grpc-encoding"};
    }
    body = unpacked(body, ascii_lower(encoding), room);
    if (exchange.format == Format::Protobuf) return body;
    try {
      size_t repairs = 0;
      room = otlp::json_to_protobuf(otlp::Message::Request, body, repairs);
      count_json_repairs(*reporter, repairs);
      return room;
    } catch (const Error& error) {
      throw Refusal{400, "bad body: " + error.cause()};
    }
  }

  std::string_view unpacked(std::string_view body, const std::string& encoding, std::string& room) const {
    if (encoding.empty() || encoding == "identity") return body;
    if (encoding != "gzip" && encoding != "deflate" && encoding != "zstd") {
      throw Refusal{415, fmt::format("the encoding is {}, and not gzip, deflate or zstd", printable(encoding))};
    }
    Inflater inflater(body, encoding == "zstd" ? Compression::Zstd : Compression::Gzip, body_size_limit.bytes);
    const Result<bool> filled = inflater.fill(room, SIZE_MAX);
    if (filled) return room;
    if (filled.reason() != kDecompressedTooLarge.reason)
      throw Refusal{400, fmt::format("bad body: {}", filled.reason())};
    throw Refusal{413, "unpacked, the body is larger than " + describe_size(body_size_limit.bytes)};
  }

  [[nodiscard]] otlp::RequestReader checked(std::string_view protobuf) const try {
    return {protobuf, kGrowthByCopies * body_size_limit.bytes};
  } catch (const otlp::TooLarge& error) {
    throw Refusal{413, error.cause()};
  } catch (const Error& error) {
    throw Refusal{400, "bad body: " + error.cause()};
  }

  void take(const otlp::RequestReader& request, const Address& peer) {
    const Instant now = clock->now();
    const std::span<const Field> from = origin.fields_for(peer);
    const std::string sender = peer.host();
    const uint64_t sender_id = Subject::id_of(Subject::Kind::Sender, sender);
    Lateness lateness;
    std::span<const Field> shared;  // in the present batch
    request.for_each([&](const otlp::RequestReader::LogRecord& log_record) {
      if (copied_ > kMaxCopiedInABatch) batcher.flush();
      Batch& batch = batcher.batch_for(tag);
      Arena& arena = batch.arena();
      if (batch.records.empty()) copied_ = 0;
      if (batch.records.empty() || log_record.is_first) {
        Record own(arena, {}, log_record.shared.fields.clone(arena));
        for (const Field& field : from) own.set(field.key, field.value.clone(arena));
        shared = own.fields();
      }
      copied_ += log_record.shared.wire_size;

      const Trail* last_trail = batch.records.empty() ? nullptr : batch.records.back().trail;
      const size_t room = kUsualOwnFields + shared.size();
      Record& record = batch.records.emplace_back(arena, now, std::span(arena.allocate<Field>(room), room), 0);
      const otlp::RequestReader::Times times = otlp::RequestReader::read(log_record, record);
      for (const Field& field : shared) record.set(field.key, field.value);
      record.time = times.event.value_or(times.observed.value_or(now));
      record.time_is_estimated = !times.event;
      const Trail trail = trail_of(times.observed, now).from(sender_id);
      record.trail = last_trail != nullptr && *last_trail == trail ? last_trail : trail.copy_to(arena);
      lateness.add(record.time, now, late_after_);
    });
    senders_->note_message(*reporter, sender, lateness, nullptr);
  }

  /// Stamps count in milliseconds, so the records of one millisecond can share a trail.
  static Trail trail_of(std::optional<Instant> observed, Instant now) {
    if (!observed) return Trail(now);
    return Trail(instant_from_millis(epoch_millis(*observed)), now).continued(Duration::zero(), now);
  }

  std::unique_ptr<Http2Protocol> protocol_;
  SenderTable* senders_ = nullptr;
  Duration late_after_{};
  size_t copied_ = 0;
};

const Register<Otlp> registered{"otlp"};

}  // namespace
}  // namespace lagline::network
