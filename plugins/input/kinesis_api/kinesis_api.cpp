#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/aws/sigv4.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/net/http.h"
#include "plugins/input/kinesis_api/operations.h"
#include "plugins/input/network/listener.h"

namespace lagline::kinesis_api {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kTargetPrefix = "Kinesis_20131202.";
constexpr std::string_view kJson = "application/x-amz-json-1.1";
constexpr uint64_t kLargestBody = 15 << 20;  // 10 MiB as base64, and the keys

constexpr std::string_view kAboutCbor =
    "lagline speaks JSON, not CBOR. Set AWS_CBOR_DISABLE=true for the Java SDK 1, or CBOR_ENABLED=false for 2.";
constexpr std::string_view kAboutHttp2 =
    "lagline speaks HTTP/1.1, not HTTP/2. In Node.js, pass requestHandler: new NodeHttpHandler(); in Java, build the "
    "client's Netty with protocol(Protocol.HTTP1_1).";

/// HTTP/2's empty SETTINGS, then GOAWAY with the code HTTP_1_1_REQUIRED and our advice.
std::string http2_refusal() {
  return fmt::format("{}{}{}{}", "\0\0\0\4\0\0\0\0\0\0\0"sv, static_cast<char>(8 + kAboutHttp2.size()),
                     "\7\0\0\0\0\0\0\0\0\0\0\0\0\x0D"sv, kAboutHttp2);
}

/// A CBOR client reads its errors as CBOR: a map of two pairs, whose texts have a length byte each.
std::string cbor_of(const Refusal& refusal) {
  std::string out = "\xA2";
  for (const std::string_view text : {"__type"sv, refusal.name, "message"sv, std::string_view(refusal.message)}) {
    out += fmt::format("\x78{}{}", static_cast<char>(text.size()), text);
  }
  return out;
}

struct Keys : sigv4::Credentials {
  static void describe(Schema<Keys>& s) {
    s.option<std::string>("access_key", &Keys::access_key).required().help("The key's id.");
    s.option<std::string>("secret_key", &Keys::secret_key).required().help("Its secret.");
  }

  void configure(const Setup& /*setup*/) const {
    if (access_key.empty() || secret_key.empty()) fail("neither access_key nor secret_key can be empty");
  }
};

struct KinesisApi final : network::Listener {
  enum class Quotas { None, Kinesis };

  std::vector<Keys> keys;
  bool allow_anonymous = false;
  Quotas quotas = Quotas::None;

  static void describe(Schema<KinesisApi>& s) {
    s.summary("Serves the embedded streams over the Kinesis Data Streams API. See kinesis-api.md.");
    describe_own_address(s, "127.0.0.1", "4567");
    s.option("allow_anonymous", &KinesisApi::allow_anonymous)
        .defaults_to("false")
        .help("Serve off loopback without <credentials>.");
    s.option("quotas", &KinesisApi::quotas)
        .one_of({"none", "kinesis"})
        .defaults_to("none")
        .help("As in <stream>, for the streams that clients create.");
    s.section("credentials", &KinesisApi::keys)
        .help("A key that may sign requests. With any, every request must be signed.");
    describe_connections(s);
  }

  void configure(const Setup& setup) {
    setup.claim("the Kinesis API", "one source serves every stream");
    configure_listener(setup, Sockets::Tcp);
    if (keys.empty() && !allow_anonymous && !Address::names_loopback(bind())) {
      fail_at(setup.where("bind"), "other machines could reach {}; add <credentials>, or allow_anonymous true",
              printable(bind()));
    }
    if (!keys.empty() && allow_anonymous)
      fail_at(setup.where("allow_anonymous"), "allow_anonymous does not go with <credentials>");
    credentials_.assign(keys.begin(), keys.end());
    components_ = &setup.components();
    protocol_.emplace(kLargestBody,
                      [this](const HttpRequest& request, const HttpReply& reply) { answer(request, reply); });
  }

  void start(Emitter& emitter) override {
    operations_.emplace(*components_->catalog, quotas == Quotas::Kinesis, emitter, *reporter);
    Listener::start(emitter);
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {}; }

  void greet(Connection& connection) override { protocol_->greet(connection); }

  size_t receive(Connection& connection, std::string_view bytes) override {
    if (!bytes.starts_with("PRI * HTTP/2")) return protocol_->receive(connection, bytes);
    reporter->count_event("client_refused", 1,
                          [&] { return fmt::format("{}: {}", connection.peer().to_string(), kAboutHttp2); });
    connection.send(http2_refusal());
    connection.close_gently();
    return bytes.size();
  }

 private:
  void answer(const HttpRequest& request, const HttpReply& reply) {
    const Instant now = clock->now();
    const HttpResponse blank{
        .content_type = std::string(kJson),
        .headers = {{"x-amzn-RequestId", fmt::format("{:016x}-{:08x}", epoch_nanos(now), ++request_count_)}}};
    const auto send = [reply, blank](std::string json) {
      HttpResponse response = blank;
      response.body = std::move(json);
      reply.send(response);
    };
    try {
      perform(request, now, send);
    } catch (const Refusal& refusal) {
      reply.send(response_to(refusal, request, blank));
    } catch (const Error& error) {
      reporter->count_event("call_failed", 1, [&] { return std::string(error.what()); });
      reply.send(response_to({"InternalFailure", "lagline could not do that; its log says why."}, request, blank));
    }
  }

  void perform(const HttpRequest& request, Instant now, const std::function<void(std::string)>& send) {
    if (is_cbor(request)) turn_away(request, {kSerialization, std::string(kAboutCbor)});
    if (!credentials_.empty()) {
      const auto fault = sigv4::verify({request.method, request.path, request.query, request.headers, request.body},
                                       credentials_, "kinesis", now);
      if (fault) turn_away(request, {fault->name, fault->message});
    } else if (!request.header("Origin").empty()) {
      // Without it, any web page could reach an open port on loopback, by pointing its own name there.
      turn_away(request, {"AccessDeniedException", "A browser is let in only with <credentials>."});
    }
    const std::string_view target = request.header("X-Amz-Target");
    if (request.method != "POST" || !target.starts_with(kTargetPrefix)) {
      refuse("UnknownOperationException", "Send a POST with X-Amz-Target: {}OPERATION.", kTargetPrefix);
    }
    Arena arena;
    const Result<Value> body = json_.read(request.body, arena);
    if (!body) refuse(kSerialization, "The body is not JSON: {}.", body.reason());
    const std::string region = sigv4::region_in(request.header("Authorization"));
    operations_->perform(target.substr(kTargetPrefix.size()),
                         {Members(*body), region.empty() ? "us-east-1" : region, now, send});
  }

  [[noreturn]] void turn_away(const HttpRequest& request, const Refusal& refusal) const {
    reporter->count_event("client_refused", 1,
                          [&] { return fmt::format("{}: {}", request.peer.to_string(), refusal.message); });
    throw Refusal(refusal);
  }

  static bool is_cbor(const HttpRequest& request) {
    return request.header("Content-Type").find("cbor") != std::string_view::npos;
  }

  static HttpResponse response_to(const Refusal& refusal, const HttpRequest& request, HttpResponse response) {
    const std::array<Field, 2> error{
        {{"__type", Value::text(refusal.name)}, {"message", Value::text(refusal.message)}}};
    response.status = refusal.name == "InternalFailure" ? 500 : 400;
    response.headers.emplace_back("x-amzn-ErrorType", refusal.name);
    response.body = is_cbor(request) ? cbor_of(refusal) : to_json(Value::object(error));
    if (is_cbor(request)) response.content_type = "application/x-amz-cbor-1.1";
    return response;
  }

  std::vector<sigv4::Credentials> credentials_;
  const ComponentRegistry* components_ = nullptr;
  std::optional<HttpProtocol> protocol_;
  std::optional<Operations> operations_;
  JsonReader json_;
  uint32_t request_count_ = 0;
};

const Register<KinesisApi> registered{"kinesis_api"};

}  // namespace
}  // namespace lagline::kinesis_api
