#include <unistd.h>

#include "formats/gzip.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/net/http_client.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/json_text.h"

namespace lagline {
namespace {

/// An endpoint without its credentials and query. It may have placeholders, and so be no valid address yet.
std::string without_secrets(std::string_view endpoint) {
  endpoint = endpoint.substr(0, endpoint.find('?'));
  if (const size_t scheme_end = endpoint.find("://"); scheme_end != std::string_view::npos) {
    endpoint.remove_prefix(scheme_end + 3);
  }
  endpoint.remove_prefix(endpoint.rfind('@', endpoint.find('/')) + 1);
  // Some services take their token in the path.
  return fmt::format("{} {:08x}", endpoint.substr(0, endpoint.find('/')), checksum(endpoint) >> 32);
}

struct Auth {
  std::string method;
  std::string username;
  std::string password;

  static void describe(Schema<Auth>& s) {
    s.option("method", &Auth::method).defaults_to("basic").help("Only basic is supported.");
    s.option("username", &Auth::username).help("The user's name.");
    s.option("password", &Auth::password).help("The user's password.");
  }

  void configure(const Setup& setup) const {
    if (method == "basic") return;
    fail_at(setup.where("method"), "http supports only the method basic, not {}", printable(method));
  }
};

/// The options that say how to reach the server.
struct ClientOptions : HttpClient::Options {
  enum class Verify { None, Peer };

  Verify verify_mode = Verify::Peer;
  std::string tls_version;
  std::optional<Auth> auth;

  static void describe(Schema<ClientOptions>& s) {
    using Self = ClientOptions;
    s.option<Duration>("open_timeout", &Self::open_timeout)
        .defaults_to("60s")
        .at_least("1ms")
        .help("How long connecting may take.");
    s.option<Duration>("read_timeout", &Self::read_timeout)
        .defaults_to("60s")
        .at_least("1ms")
        .help("How long the server may then be silent.");
    s.option<std::optional<std::string>>("proxy", &Self::proxy)
        .help("A proxy's address, or empty for none. By default HTTP_PROXY, or what curl reads from the environment.");
    s.option<bool>("reuse_connections", &Self::reuse_connections).defaults_to("false").help("Keep connections open.");
    s.option("tls_verify_mode", &Self::verify_mode)
        .one_of({"none", "peer"})
        .defaults_to("peer")
        .help("Whether the server's certificate is checked.");
    s.option("tls_version", &Self::tls_version)
        .one_of({"TLSv1_2", "TLS1_2", "TLSv1_3", "TLS1_3"})
        .defaults_to("TLSv1_2")
        .help("The oldest version to use.");
    s.option<std::string>("tls_ciphers", &Self::ciphers).help("The ciphers for TLS 1.2, as OpenSSL lists them.");
    s.option<std::string>("tls_ca_cert_path", &Self::ca_path).help("The authorities to trust, not the system's.");
    s.option<std::string>("tls_client_cert_path", &Self::certificate_path).help("The certificate to show.");
    s.option<std::string>("tls_private_key_path", &Self::key_path).help("Its key.");
    s.option<std::string>("tls_private_key_passphrase", &Self::key_passphrase).help("The key's passphrase.");
    s.section("auth", &Self::auth).help("Credentials for the server.");
  }

  void configure(const Setup& setup) {
    verify_peer = verify_mode == Verify::Peer;
    only_tls_1_3 = tls_version.ends_with('3');
    if (auth) username = auth->username;
    if (auth) password = auth->password;
    if (const char* from_environment = std::getenv("HTTP_PROXY"); !proxy && from_environment != nullptr) {
      proxy = from_environment;
    }
    for (const std::string_view option : {"tls_ca_cert_path", "tls_client_cert_path", "tls_private_key_path"}) {
      const Parameter* file = setup.section().find(option);
      if (file == nullptr || file->value.empty() || ::access(file->value.c_str(), R_OK) == 0) continue;
      fail_at(file->value_at, "{}: cannot read {}: {}", option, file->value, errno_text());
    }
  }
};

struct Http final : BufferedOutput {
  enum class Compression { Text, Gzip };

  Parameter endpoint;
  std::string http_method;
  StringPairs headers;
  StringPairs headers_from_placeholders;
  std::optional<std::string> content_type;
  bool json_array = false;
  Compression compress = Compression::Text;
  std::optional<std::vector<std::string>> retryable_response_codes;
  bool error_response_as_unrecoverable = true;
  ClientOptions connection;
  std::unique_ptr<Formatter> formatter;

  static void describe(Schema<Http>& s) {
    s.summary("Sends each chunk as one HTTP request. A chunk that the server refuses is set aside, never dropped.");
    s.from_fluentd();
    s.option("endpoint", &Http::endpoint).required().help("The address, with placeholders.");
    s.option("http_method", &Http::http_method).one_of({"post", "put"}).defaults_to("post").help("The method.");
    s.option("headers", &Http::headers).help("Headers to add.");
    s.option("headers_from_placeholders", &Http::headers_from_placeholders).help("More, with placeholders.");
    s.option("content_type", &Http::content_type).help("In place of the format's own.");
    s.option("json_array", &Http::json_array).defaults_to("false").help("Send one JSON array, not a line a record.");
    s.option("compress", &Http::compress).one_of({"text", "gzip"}).defaults_to("text").help("The body's encoding.");
    s.option("retryable_response_codes", &Http::retryable_response_codes)
        .help("The statuses after which a chunk is sent again. By default 408, 429 and every 5xx.");
    s.option("error_response_as_unrecoverable", &Http::error_response_as_unrecoverable)
        .defaults_to("true")
        .help("Any other status sends the chunk to <secondary> or sets it aside. False gives a warning.");
    s.include(&Http::connection);
    s.section("format", &Http::formatter).defaults_to("json").help("How records are written.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    connection.configure(setup);
    client_.emplace(connection);
    configure_headers(setup);
    if (json_array && formatter->media_type() != Formatter::kJsonLines) {
      fail_at(setup.where("json_array"), "json_array needs the format json");
    }
    for (const std::string& code : retryable_response_codes.value_or(std::vector<std::string>())) {
      const std::optional<int64_t> status = parse_integer(code);
      if (!status) fail_at(setup.where("retryable_response_codes"), "\"{}\" is not a status", printable(code));
      retryable_.insert(*status);
    }
    if (!error_response_as_unrecoverable) {
      setup.warn(setup.where("error_response_as_unrecoverable"),
                 "refused chunks are still set aside; to drop them, use disable_chunk_backup true in <buffer>");
    }

    // A request's body is in memory whole.
    configure_buffer(setup, without_secrets(endpoint.value), {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    url_ = Placeholders(endpoint, keys, Placeholders::Context::Url);
    const ChunkKey sample{"1.1.1.1", 0, std::vector<std::string>(keys.fields.size(), "1")};
    if (!HttpClient::public_part(url_.fill(sample, "1"))) {
      fail_at(endpoint.value_at, "endpoint: it must be an address such as https://example.com/logs");
    }
    for (const auto& [name, text] : headers_from_placeholders) {
      const Parameter value{.value = text, .value_at = placeholder_headers_at_};
      filled_headers_.emplace_back(name, Placeholders(value, keys, Placeholders::Context::Header));
    }
  }

  void encode(Batch& batch, std::string& out) const override { append_records(batch, out); }

  [[nodiscard]] std::optional<uint64_t> weigh(const Batch& batch) const override {
    std::string text;
    append_records(batch, text);
    return text.size() + (json_array ? 1 : 0);
  }

  void send(Chunk& chunk) override {
    const std::string body = body_of(chunk);
    HttpClient::Request request{ascii_upper(http_method), url_.fill(chunk.key(), chunk.id()), headers, body,
                                [&] { return chunk.is_cancelled(); }};
    for (const auto& [name, text] : filled_headers_)
      request.headers.emplace_back(name, text.fill(chunk.key(), chunk.id()));
    std::optional<std::string> shown = HttpClient::public_part(request.url);
    if (!shown) throw Unrecoverable("the chunk's placeholders make the endpoint an invalid address");
    // Some services take their token in the path.
    shown = shown->substr(0, shown->find('/', shown->find("://") + 3));

    HttpClient::Response response;
    try {
      response = client_->send(request);
    } catch (const Error& error) {
      fail("cannot send to {}: {}", *shown, error.cause());
    }
    if (response.status / 100 == 2) return;
    const std::string_view text = trim(response.body);
    const std::string why =
        fmt::format("{} answered {}{}{}", *shown, response.status, text.empty() ? "" : ": ", printable(text));
    if (is_retryable(response.status)) throw Error(why);
    throw Unrecoverable(why);
  }

 private:
  void configure_headers(const Setup& setup) {
    placeholder_headers_at_ = setup.where("headers_from_placeholders");
    const auto is_given = [&](std::string_view wanted) {
      const auto has_name = [&](const auto& header) { return equal_ignoring_case(header.first, wanted); };
      return std::ranges::any_of(headers, has_name) || std::ranges::any_of(headers_from_placeholders, has_name);
    };
    const std::string own_type(json_array ? "application/json" : formatter->media_type());
    if (!is_given("Content-Type")) headers.emplace_back("Content-Type", content_type.value_or(own_type));
    if (compress == Compression::Gzip && !is_given("Content-Encoding"))
      headers.emplace_back("Content-Encoding", "gzip");
    check_headers(headers, setup.where("headers"));
    check_headers(headers_from_placeholders, placeholder_headers_at_);
  }

  static void check_headers(const StringPairs& pairs, const Location& at) {
    const auto fits_name = [](char c) { return c > ' ' && c < 0x7F && c != ':' && c != ';'; };
    const auto breaks_line = [](char c) { return c == '\r' || c == '\n' || c == '\0'; };
    for (const auto& [name, value] : pairs) {
      if (name.empty() || !std::ranges::all_of(name, fits_name))
        fail_at(at, "\"{}\" is no header's name", printable(without_joined_value(name)));
      if (std::ranges::any_of(value, breaks_line)) fail_at(at, "the header {} has a line break in it", name);
    }
  }

  /// For an array, a comma goes before each record.
  void append_records(const Batch& batch, std::string& out) const {
    if (!json_array) return formatter->format(batch, out);
    for (const Record& record : batch.records) append_json(out += ',', record.object(), *reporter_);
  }

  [[nodiscard]] std::string body_of(Chunk& chunk) const {
    std::string body = encoded(chunk);
    if (json_array) body.replace(0, 1, "[").append("]");
    if (compress == Compression::Text) return body;
    std::string packed;
    append_gzip(packed, body);
    return packed;
  }

  [[nodiscard]] bool is_retryable(int64_t status) const {
    return retryable_response_codes ? retryable_.contains(status) : status == 408 || status == 429 || status / 100 == 5;
  }

  Reporter* reporter_ = nullptr;
  std::optional<HttpClient> client_;
  Placeholders url_;
  Location placeholder_headers_at_;
  std::vector<std::pair<std::string, Placeholders>> filled_headers_;
  std::set<int64_t> retryable_;
};

const Register<Http> registered{"http"};

}  // namespace
}  // namespace lagline
