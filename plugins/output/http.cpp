#include "formats/gzip.h"
#include "formats/text.h"
#include "pipeline/buffer/bisect.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/net/http_client.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/http_checks.h"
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
    check_readable(setup, {"tls_ca_cert_path", "tls_client_cert_path", "tls_private_key_path"});
  }
};

/// A chunk's records as they are sent, from which any run of them can be cut.
struct Formatted {
  std::string text;
  std::vector<size_t> starts{0};  // and the end of the last
  std::vector<RecordId> ids;

  [[nodiscard]] std::string_view text_of(uint64_t first, uint64_t count) const {
    return std::string_view(text).substr(starts[first], starts[first + count] - starts[first]);
  }

  /// Like a chunk's id. Other runs have other ids, so that one request never replaces another at the server.
  [[nodiscard]] std::string id_of(uint64_t first, uint64_t count) const {
    const std::string ends = ids[first].to_string() + ids[first + count - 1].to_string();
    return fmt::format("{:016x}{:016x}", checksum(ends), ids[first].origin + count);
  }

  /// Divides the records into runs of at most `limit` bytes. A larger record is a run by itself.
  [[nodiscard]] std::vector<uint64_t> counts_within(uint64_t limit) const {
    std::vector<uint64_t> counts;
    for (size_t first = 0, i = 0; i < ids.size(); ++i) {
      if (i == 0 || starts[i + 1] - starts[first] > limit) {
        first = i;
        counts.push_back(0);
      }
      ++counts.back();
    }
    return counts;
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
  std::optional<bool> error_response_as_unrecoverable;
  ClientOptions connection;
  std::unique_ptr<Formatter> formatter;

  static void describe(Schema<Http>& s) {
    s.summary(
        "Sends chunks as HTTP requests of at most chunk_limit_size. A record that the server refuses is set aside "
        "alone.");
    s.from_fluentd();
    s.option("endpoint", &Http::endpoint).required().help("The address, with placeholders.");
    s.option("http_method", &Http::http_method).one_of({"post", "put"}).defaults_to("post").help("The method.");
    s.option("headers", &Http::headers).help("Headers to add.");
    s.option("headers_from_placeholders", &Http::headers_from_placeholders).help("More, with placeholders.");
    s.option("content_type", &Http::content_type).help("In place of the format's own.");
    s.option("json_array", &Http::json_array).defaults_to("false").help("Send one JSON array, not a line a record.");
    s.option("compress", &Http::compress).one_of({"text", "gzip"}).defaults_to("text").help("The body's encoding.");
    s.option("retryable_response_codes", &Http::retryable_response_codes)
        .help("Statuses after which a chunk waits and is sent again. By default all but 400, 413 and 422 are such.");
    s.option("error_response_as_unrecoverable", &Http::error_response_as_unrecoverable)
        .help(
            "True sets a whole chunk aside on any status but the retryable ones, which then default to 408, 429 and "
            "every 5xx. False sets nothing aside.");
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

  void send(Chunk& chunk) override {
    const Formatted all = format(chunk);
    size_t smallest_too_large = SIZE_MAX;
    send_in_parts(chunk, all.counts_within(chunk_limit() - (json_array ? 1 : 0)),
                  [&](uint64_t first, uint64_t count) -> std::optional<std::string> {
                    const std::string_view records = all.text_of(first, count);
                    if (count > 1 && records.size() >= smallest_too_large) return "the request would be too large";
                    const auto refusal = post(
                        chunk, count == all.ids.size() && chunk.is_complete() ? chunk.id() : all.id_of(first, count),
                        records);
                    if (!refusal) return std::nullopt;
                    if (refusal->status == 413) smallest_too_large = records.size();
                    return refusal->why;
                  });
  }

  [[nodiscard]] std::string destination_of(const ChunkKey& key) const override {
    std::string destination = url_.fill(key, "");
    for (const auto& header : filled_headers_) destination += '\n' + header.second.fill(key, "");
    return destination;
  }

 private:
  struct Refusal {
    int64_t status;
    std::string why;
  };

  [[nodiscard]] Formatted format(Chunk& chunk) const {
    Formatted all;
    all.text.reserve(chunk.weight() + chunk.weight() / 4);
    chunk.for_each_batch([&](Batch& batch) {
      Batch one(batch.tag);
      for (const Record& record : batch.records) {
        one.records = {record};
        append_records(one, all.text);
        all.starts.push_back(all.text.size());
      }
      all.ids.insert(all.ids.end(), chunk.record_ids().begin(), chunk.record_ids().end());
    });
    return all;
  }

  /// `id` stands for ${chunk_id}. Throws Error for a failure that cannot be the fault of a record.
  std::optional<Refusal> post(Chunk& chunk, const std::string& id, std::string_view records) {
    std::string room;
    const std::string_view body = body_of(records, room);
    HttpClient::Request request{ascii_upper(http_method), url_.fill(chunk.key(), id), headers, body,
                                [&] { return chunk.is_cancelled(); }};
    for (const auto& [name, text] : filled_headers_) request.headers.emplace_back(name, text.fill(chunk.key(), id));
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
    if (response.status / 100 == 2) return std::nullopt;
    const std::string_view text = trim(response.body);
    std::string why =
        fmt::format("{} answered {}{}{}", *shown, response.status, text.empty() ? "" : ": ", printable(text));
    if (is_retryable(response.status) && response.status / 100 == 5) throw Error(why);
    if (is_retryable(response.status)) throw Refused(why);
    if (error_response_as_unrecoverable) throw Unrecoverable(why);
    return Refusal{response.status, std::move(why)};
  }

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

  /// For an array, a comma goes before each record.
  void append_records(const Batch& batch, std::string& out) const {
    if (!json_array) return formatter->format(batch, out);
    for (const Record& record : batch.records) append_json(out += ',', record.object(), *reporter_);
  }

  /// A view of `records` or of `room`.
  [[nodiscard]] std::string_view body_of(std::string_view records, std::string& room) const {
    if (json_array) records = room.append("[").append(records.substr(1)).append("]");
    if (compress == Compression::Text) return records;
    std::string gzipped;
    append_gzip(gzipped, records);
    return room = std::move(gzipped);
  }

  [[nodiscard]] bool is_retryable(int64_t status) const {
    if (retryable_.contains(status) || error_response_as_unrecoverable == false) return true;
    // Only these can be the fault of a record. A wrong password or path, say, is fixed at the server or in the config.
    if (!error_response_as_unrecoverable) return status != 400 && status != 413 && status != 422;
    return !retryable_response_codes && (status == 408 || status == 429 || status / 100 == 5);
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
