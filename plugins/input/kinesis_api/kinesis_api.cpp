#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/aws/sigv4.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/net/http2.h"
#include "plugins/input/kinesis_api/operations.h"
#include "plugins/input/network/listener.h"

namespace lagline::kinesis_api {
namespace {

constexpr std::string_view kTargetPrefix = "Kinesis_20131202.";
constexpr uint64_t kLargestBody = 15 << 20;  // 10 MiB as base64, and the keys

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
    if (const std::optional<TlsContext>& tls = transport.tls()) tls->negotiate_http2();
    const auto word_refusal = [this](const HttpRequest& request, int status, const std::string& cause) {
      return response_to(request, status, {kValidation, cause});
    };
    protocol_.emplace(kLargestBody, *reporter, std::bind_front(&KinesisApi::answer, this), word_refusal);
  }

  void start(Emitter& emitter) override {
    subscriptions_.emplace(*clock, emitter.waker(), *reporter);
    operations_.emplace(*components_->catalog, quotas == Quotas::Kinesis, *subscriptions_, emitter, *reporter);
    Listener::start(emitter);
  }

  Duration poll() override {
    const Duration sleep = Listener::poll();
    return std::min(sleep, subscriptions_->poll());
  }

  void stop() override {
    Listener::stop();
    // Connections outlast a reload, and their clients subscribe again.
    subscriptions_->end_all();
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {}; }

  void greet(Connection& connection) override { protocol_->greet(connection); }

  size_t receive(Connection& connection, std::string_view bytes) override {
    return protocol_->receive(connection, bytes);
  }

 private:
  void answer(const HttpRequest& request, const HttpReply& reply) {
    try {
      perform(request, reply);
    } catch (const Refusal& refusal) {
      reply.send(response_to(request, 400, refusal));
    } catch (const Error& error) {
      reporter->count_event("call_failed", 1, [&] { return std::string(error.what()); });
      reply.send(response_to(request, 500, {"InternalFailure", "lagline could not do that; its log says why."}));
    }
  }

  void perform(const HttpRequest& request, const HttpReply& reply) {
    const Instant now = clock->now();
    check_access(request, now);
    const std::string_view target = request.header("X-Amz-Target");
    if (request.method != "POST" || !target.starts_with(kTargetPrefix)) {
      refuse("UnknownOperationException", "Send a POST with X-Amz-Target: {}OPERATION.", kTargetPrefix);
    }
    const WireFormat format = format_of(request);
    Arena arena;
    const Result<Value> body = format.read(request.body, json_, arena);
    if (!body) refuse(kSerialization, "The body is not {}: {}.", format.name(), body.reason());

    const auto send = [reply, format, head = head_for(request)](const Value& members) {
      HttpResponse response = head;
      if (!members.is_null()) response.body = format.write(members);
      reply.send(response);
    };
    const auto send_events = [&] {
      HttpResponse head = head_for(request);
      head.content_type = "application/vnd.amazon.eventstream";
      return reply.stream(head);
    };
    const std::string region = sigv4::region_in(request.header("Authorization"));
    operations_->perform(target.substr(kTargetPrefix.size()),
                         {Members(*body, format), format, region.empty() ? "us-east-1" : region, now, send, send_events,
                          reply.held_by_connection()});
  }

  void check_access(const HttpRequest& request, Instant now) const {
    if (!credentials_.empty()) {
      const auto fault = sigv4::verify({request.method, request.path, request.query, request.headers, request.body},
                                       credentials_, "kinesis", now);
      if (fault) turn_away(request, {fault->name, fault->message});
    } else if (!request.header("Origin").empty()) {
      // Without it, any web page could reach an open port on loopback, by pointing its own name there.
      turn_away(request, {"AccessDeniedException", "A browser is let in only with <credentials>."});
    }
  }

  [[noreturn]] void turn_away(const HttpRequest& request, const Refusal& refusal) const {
    reporter->count_event("client_refused", 1,
                          [&] { return fmt::format("{}: {}", request.peer.to_string(), refusal.message); });
    throw Refusal(refusal);
  }

  static WireFormat format_of(const HttpRequest& request) { return WireFormat(request.header("Content-Type")); }

  HttpResponse head_for(const HttpRequest& request) {
    return {
        .content_type = std::string(format_of(request).content_type()),
        .headers = {{"x-amzn-RequestId", fmt::format("{:016x}-{:08x}", epoch_nanos(clock->now()), ++request_count_)}}};
  }

  HttpResponse response_to(const HttpRequest& request, int status, const Refusal& refusal) {
    HttpResponse response = head_for(request);
    response.status = status;
    response.headers.emplace_back("x-amzn-ErrorType", refusal.name);
    response.body = refusal.body(format_of(request));
    return response;
  }

  std::vector<sigv4::Credentials> credentials_;
  const ComponentRegistry* components_ = nullptr;
  std::optional<Http2Protocol> protocol_;
  std::optional<Subscriptions> subscriptions_;
  std::optional<Operations> operations_;
  JsonReader json_;
  uint32_t request_count_ = 0;
};

const Register<KinesisApi> registered{"kinesis_api"};

}  // namespace
}  // namespace lagline::kinesis_api
