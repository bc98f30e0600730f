#include "plugins/output/otlp/exporter.h"

#include "formats/gzip.h"
#include "formats/inflater.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/buffer/chunk.h"
#include "pipeline/net/http.h"
#include "plugins/shared/http_checks.h"

namespace lagline {
namespace {

using otlp::GrpcCode;

constexpr size_t kLargestAnswer = 64 << 10;

/// The header holds either seconds or a date.
std::optional<Duration> retry_after(std::string_view header, Instant now) {
  if (const std::optional<int64_t> seconds = parse_integer(trim(header))) {
    return std::chrono::seconds(std::clamp<int64_t>(*seconds, 0, INT32_MAX));
  }
  const Result<Moment> date = parse_spelt_time(header, {TimeZone::utc(), now});
  if (!date) return std::nullopt;
  return std::chrono::seconds(std::clamp<int64_t>(date->seconds - Moment::of(now).seconds, 0, INT32_MAX));
}

/// gRPC has the same codes for a message that is too large as for a quota that is used up, so only the words tell.
bool speaks_of_size(std::string_view message) {
  const std::string words = ascii_lower(message);
  return std::ranges::any_of(std::array{"larger than", "too large", "exceeds maximum size"},
                             [&](const char* phrase) { return words.find(phrase) != std::string::npos; });
}

}  // namespace

void OtlpExporter::describe(Schema<OtlpExporter>& s) {
  using Self = OtlpExporter;
  s.option("endpoint", &Self::endpoint_)
      .required()
      .help("The receiver, as in https://collector:4318. For HTTP, /v1/logs is added unless the path ends with it.");
  s.option("protocol", &Self::protocol_)
      .one_of({"http/protobuf", "http/json", "grpc"})
      .defaults_to("http/protobuf")
      .help("The transport.");
  s.option("headers", &Self::headers_).help("Headers to add, such as a token.");
  s.option("compress", &Self::compress_).one_of({"text", "gzip"}).defaults_to("text").help("The body's encoding.");
  s.option("open_timeout", &Self::open_timeout_)
      .defaults_to("10s")
      .at_least("1ms")
      .help("How long connecting may take.");
  s.option("read_timeout", &Self::read_timeout_)
      .defaults_to("60s")
      .at_least("1ms")
      .help("How long the receiver may then be silent.");
  s.option("tls_ca_cert_path", &Self::ca_path_).help("The authorities to trust, not the system's.");
  s.option("tls_client_cert_path", &Self::certificate_path_).help("The certificate to show.");
  s.option("tls_private_key_path", &Self::key_path_).help("Its key, unless that is in the same file.");
  s.option("tls_private_key_passphrase", &Self::key_passphrase_).help("The key's passphrase.");
  s.option("tls_verify_mode", &Self::verify_)
      .one_of({"none", "peer"})
      .defaults_to("peer")
      .help("Whether the receiver's certificate is checked.");
}

void OtlpExporter::configure(const Setup& setup) {
  clock_ = &setup.clock();
  check_readable(setup, {"tls_ca_cert_path", "tls_client_cert_path", "tls_private_key_path"});
  check_headers(headers_, setup.where("headers"));
  for (const auto& header : headers_) {
    const std::string name = ascii_lower(header.first);
    if (name.starts_with("content-") || name == "grpc-encoding" || name == "te") {
      fail_at(setup.where("headers"), "the header {} follows from protocol and compress", header.first);
    }
  }

  const std::optional<std::string> address = HttpClient::public_part(endpoint_);
  if (!address) fail_at(setup.where("endpoint"), "endpoint: it must be an address such as https://collector:4318");
  const size_t path_start = address->find('/', address->find("://") + 3);
  shown_ = address->substr(0, path_start);
  if (shown_.starts_with("http://") && (!ca_path_.empty() || !certificate_path_.empty() || !key_path_.empty())) {
    fail_at(setup.where("endpoint"), "certificates need an endpoint that starts with https://");
  }
  if (!key_path_.empty() && certificate_path_.empty()) {
    fail_at(setup.where("tls_private_key_path"), "tls_private_key_path needs tls_client_cert_path");
  }

  request_ = {"POST", "", headers_};
  if (protocol_ != Protocol::Grpc) return configure_http();
  if (path_start + 1 < address->size() || endpoint_.find_first_of("@?#") != std::string::npos) {
    fail_at(setup.where("endpoint"), "endpoint: for grpc it has only a scheme, a host and a port");
  }
  configure_grpc();
}

void OtlpExporter::configure_http() {
  const size_t path_end = std::min(endpoint_.find_first_of("?#"), endpoint_.size());
  request_.url = endpoint_.substr(0, path_end);
  while (request_.url.ends_with('/')) request_.url.pop_back();
  if (!request_.url.ends_with(otlp::kHttpPath)) request_.url += otlp::kHttpPath;
  request_.url += endpoint_.substr(path_end);
  request_.headers.emplace_back("Content-Type", otlp::media_type_of(format()));
  if (compress_ == Compress::Gzip) request_.headers.emplace_back("Content-Encoding", "gzip");
  http_ = std::make_unique<HttpClient>(HttpClient::Options{.open_timeout = open_timeout_,
                                                           .read_timeout = read_timeout_,
                                                           .reuse_connections = true,
                                                           .kept_of_body = kLargestAnswer,
                                                           .verify_peer = verify_ == Verify::Peer,
                                                           .ca_path = ca_path_,
                                                           .certificate_path = certificate_path_,
                                                           .key_path = key_path_,
                                                           .key_passphrase = key_passphrase_});
}

void OtlpExporter::configure_grpc() {
  request_.url = otlp::kGrpcPath;
  request_.headers.insert(request_.headers.begin(),
                          {{"content-type", std::string(otlp::kGrpcMediaType)}, {"te", "trailers"}});
  if (compress_ == Compress::Gzip) request_.headers.emplace_back("grpc-encoding", "gzip");

  const bool has_tls = shown_.starts_with("https://");
  std::string_view host = std::string_view(shown_).substr(shown_.find("://") + 3);
  const size_t colon = host.ends_with(']') ? std::string_view::npos : host.rfind(':');
  const int64_t port = colon != std::string_view::npos ? parse_integer(host.substr(colon + 1)).value_or(0)
                       : has_tls                       ? 443
                                                       : 80;
  host = host.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  Http2Client::Options options{.host = std::string(host),
                               .port = static_cast<uint16_t>(port),
                               .check_name = verify_ == Verify::Peer,
                               .open_timeout = open_timeout_,
                               .read_timeout = read_timeout_,
                               .kept_of_body = kLargestAnswer};
  if (has_tls) {
    TlsSettings tls{
        .role = TlsSettings::Role::Client, .key_passphrase = key_passphrase_, .verify_peer = options.check_name};
    if (!certificate_path_.empty()) tls.certificate_path = certificate_path_;
    if (!key_path_.empty()) tls.key_path = key_path_;
    if (!ca_path_.empty()) tls.authority_paths = {ca_path_};
    options.tls = std::move(tls);
  }
  grpc_ = std::make_unique<Http2Client>(std::move(options));
}

OtlpExporter::Answer OtlpExporter::send(std::string body, const std::function<bool()>& is_cancelled) {
  if (compress_ == Compress::Gzip) {
    const std::string plain = std::exchange(body, {});
    append_gzip(body, plain);
  }
  if (grpc_) body = otlp::GrpcMessage{compress_ == Compress::Gzip, body}.framed();
  HttpClient::Request request = request_;
  request.body = body;
  request.is_cancelled = is_cancelled;
  HttpClient::Response response;
  try {
    response = grpc_ ? grpc_->send(request) : http_->send(request);
  } catch (const Error& error) {
    fail("cannot send to {}: {}", shown_, error.cause());
  }
  return grpc_ ? judge_grpc(response) : judge_http(response);
}

OtlpExporter::Answer OtlpExporter::judge_http(const HttpClient::Response& response) const {
  const bool is_json = ascii_lower(response.header("Content-Type")).find("json") != std::string::npos;
  const otlp::Format answered = is_json ? otlp::Format::Json : otlp::Format::Protobuf;
  if (response.status / 100 == 2) return accepted(response.body, answered);

  const otlp::ErrorStatus status = otlp::ErrorStatus::decode(response.body, answered);
  std::string why = in_words(std::to_string(response.status), status.message.empty() ? response.body : status.message);
  if (response.status == 400 || response.status == 413 || response.status == 422) return {std::move(why)};
  if (const auto wait = retry_after(response.header("Retry-After"), clock_->now())) throw Throttled(why, *wait);
  if (status.retry_delay) throw Throttled(why, *status.retry_delay);
  if (response.status == 429 || response.status >= 500) throw Error(why);
  throw Refused(why);
}

OtlpExporter::Answer OtlpExporter::judge_grpc(const HttpClient::Response& response) const {
  const std::optional<int64_t> number = parse_integer(response.header("grpc-status"));
  if (!number) {
    // A proxy's answer. Only its limit on the size says anything about the records.
    if (response.status == 413 || response.status == 429 || response.status >= 500) return judge_http(response);
    throw Refused(in_words(fmt::format("{} without a grpc-status", response.status), response.body));
  }
  const auto code = static_cast<GrpcCode>(std::clamp<int64_t>(*number, -1, INT32_MAX));
  if (code == GrpcCode::Ok) {
    const Result<otlp::GrpcMessage> message = otlp::GrpcMessage::in(response.body);
    std::string unpacked;
    const bool was_packed = message->is_compressed && append_inflated(unpacked, message->bytes, kLargestAnswer);
    return accepted(was_packed ? unpacked : message->bytes, otlp::Format::Protobuf);
  }

  const std::string message = percent_decoded(response.header("grpc-message"));
  std::string why = in_words(otlp::grpc_code_name(*number), message);
  const otlp::ErrorStatus details = otlp::ErrorStatus::decode_trailer(response.header("grpc-status-details-bin"));
  if (details.retry_delay) throw Throttled(why, *details.retry_delay);
  switch (code) {
    case GrpcCode::InvalidArgument: return {std::move(why)};
    case GrpcCode::ResourceExhausted:
    case GrpcCode::OutOfRange:
      if (speaks_of_size(message)) return {std::move(why)};
      throw Error(why);
    case GrpcCode::NotFound:
    case GrpcCode::PermissionDenied:
    case GrpcCode::FailedPrecondition:
    case GrpcCode::Unimplemented:
    case GrpcCode::Unauthenticated: throw Refused(why);
    default: throw Error(why);
  }
}

OtlpExporter::Answer OtlpExporter::accepted(std::string_view body, otlp::Format answered) const {
  otlp::PartialSuccess partial = otlp::PartialSuccess::decode(body, answered);
  if (partial.rejected > 0 || !partial.message.empty()) {
    partial.message = in_words(fmt::format("that it rejects {} records", partial.rejected), partial.message);
  }
  return {std::nullopt, std::move(partial)};
}

/// A receiver may quote the request, and its words go into the log.
std::string OtlpExporter::in_words(std::string_view status, std::string detail) const {
  for (const auto& [name, value] : headers_) mask_in(detail, std::string_view(value).substr(value.rfind(' ') + 1));
  const std::string_view text = trim(detail);
  return fmt::format("{} answered {}{}{}", shown_, status, text.empty() ? "" : ": ", printable(text, 400));
}

}  // namespace lagline
