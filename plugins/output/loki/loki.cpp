#include "formats/gzip.h"
#include "formats/text.h"
#include "pipeline/buffer/bisect.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/net/http_client.h"
#include "pipeline/os/descriptor.h"
#include "plugins/output/loki/entries.h"
#include "plugins/shared/http_checks.h"
#include "plugins/shared/json_text.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

/// Loki allows only letters, digits and _, and no digit first. The result views `name` or the arena.
std::string_view as_label_name(std::string_view name, Arena& arena) {
  const bool starts_well = !name.empty() && !is_digit(name[0]);
  if (starts_well && std::ranges::all_of(name, is_word_char)) return name;
  std::string valid(starts_well ? "" : "_");
  for (const char c : name) valid += is_word_char(c) ? c : '_';
  return arena.copy(valid);
}

/// An empty value is no label to Loki.
void append_label(Record& labels, std::string_view name, const Value& value) {
  const std::string_view text = value.is_text() ? value.as_text() : labels.arena().copy(to_text(value));
  if (!text.empty()) labels.append(as_label_name(name, labels.arena()), Value::text(text));
}

void append_key_values(std::string& out, const Record& record) {
  std::string room;
  for (const Field& field : record.fields()) {
    if (!out.empty()) out += ' ';
    out.append(field.key) += '=';
    room.clear();
    if (!field.value.is_text()) append_text(room, field.value);
    const std::string_view text = field.value.is_text() ? field.value.as_text() : room;
    const bool is_quoted =
        std::ranges::any_of(text, [](char c) { return c == '=' || c == '"' || c == '\\' || is_space(c); });
    if (is_quoted) out += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
    if (is_quoted) out += '"';
  }
}

struct LokiConnection : HttpClient::Options {
  bool is_insecure = false;
  std::string min_version;

  static void describe(Schema<LokiConnection>& s) {
    using Self = LokiConnection;
    s.option<std::optional<std::string>>("username", &Self::username).help("The user's name.");
    s.option<std::string>("password", &Self::password).help("The user's password.");
    s.option<Duration>("read_timeout", &Self::read_timeout)
        .defaults_to("60s")
        .at_least("1ms")
        .help("How long the server may be silent.");
    s.option<std::string>("ca_cert", &Self::ca_path).help("The authorities to trust, not the system's.");
    s.option<std::string>("cert", &Self::certificate_path).help("The certificate to show.");
    s.option<std::string>("key", &Self::key_path).help("Its key.");
    s.option("insecure_tls", &Self::is_insecure).defaults_to("false").help("Do not check the server's certificate.");
    s.option<std::string>("ciphers", &Self::ciphers).help("The ciphers for TLS 1.2, as OpenSSL lists them.");
    s.option("min_version", &Self::min_version)
        .one_of({"TLS1", "TLS1_1", "TLS1_2", "TLS1_3"})
        .defaults_to("TLS1_2")
        .help("The oldest version to use, though never one before TLS 1.2.");
  }

  void configure(const Setup& setup) {
    check_readable(setup, {"ca_cert", "cert", "key", "bearer_token_file"});
    if (username == "") username.reset();
    verify_peer = !is_insecure;
    only_tls_1_3 = min_version == "TLS1_3";
    open_timeout = read_timeout;
    reuse_connections = true;
  }
};

struct Loki final : BufferedOutput {
  enum class LineFormat { KeyValue, Json };

  std::string url;
  Parameter tenant;
  std::string bearer_token_file;
  StringPairs headers;
  std::string compress;
  LokiConnection connection;
  StringPairs extra_labels;
  std::vector<Section> label_sections;
  bool extract_kubernetes_labels = false;
  std::vector<FieldPath> remove_keys;
  LineFormat line_format = LineFormat::KeyValue;
  bool drop_single_key = false;

  static void describe(Schema<Loki>& s) {
    s.summary("Pushes records to Grafana Loki. One that the server refuses is set aside alone.");
    s.from_fluentd();
    s.option("url", &Loki::url).required().help("The server, without /loki/api/v1/push.");
    s.option("tenant", &Loki::tenant).help("The header X-Scope-OrgID, with placeholders.");
    s.option("bearer_token_file", &Loki::bearer_token_file).help("A file with a token. It is read for each chunk.");
    s.option("custom_headers", &Loki::headers).help("Headers to add.");
    s.option("compress", &Loki::compress).one_of({"text", "gzip"}).defaults_to("text").help("The body's encoding.");
    s.include(&Loki::connection);
    s.option("extra_labels", &Loki::extra_labels).help("Labels for every record. They win over all others.");
    s.section("label", &Loki::label_sections).help("Lines of `name field`, or just `name`. The field is removed.");
    s.option("extract_kubernetes_labels", &Loki::extract_kubernetes_labels)
        .defaults_to("false")
        .help("Make a label of each field in kubernetes.labels.");
    s.option("remove_keys", &Loki::remove_keys).help("Fields to leave out of the line.");
    s.option("line_format", &Loki::line_format)
        .one_of({"key_value", "json"})
        .defaults_to("key_value")
        .help("How the other fields are written.");
    s.option("drop_single_key", &Loki::drop_single_key)
        .defaults_to("false")
        .help("If only one field is left, its value is the line.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    connection.configure(setup);
    client_.emplace(connection);
    check_headers(headers, setup.where("custom_headers"));
    headers.emplace_back("Content-Type", "application/json");
    if (compress == "gzip") headers.emplace_back("Content-Encoding", "gzip");
    for (const Section& section : label_sections) {
      for (const Parameter& line : section.parameters) {
        located_at(line.value_at, [&] { labels_.emplace_back(line.key, line.value.empty() ? line.key : line.value); });
      }
    }

    while (url.ends_with('/')) url.pop_back();
    if (!url.ends_with(kPushPath)) url += kPushPath;
    const std::optional<std::string> shown = HttpClient::public_part(url);
    if (!shown) fail_at(setup.where("url"), "url: it must be an address such as https://loki.example.com");
    const size_t host_start = shown->find("://") + 3;
    shown_ = shown->substr(0, shown->find('/', host_start));
    // A chunk is in memory whole while it is sent.
    configure_buffer(setup, shown_.substr(host_start) + " " + tenant.value, {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    tenant_ = Placeholders(tenant, keys, Placeholders::Context::Header);
  }

  [[nodiscard]] std::string destination_of(const ChunkKey& key) const override { return tenant_.fill(key, ""); }

  void send(Chunk& chunk) override {
    // Loki refuses for ever a request above its burst size, which is 6 MB by default.
    constexpr size_t kRequestSize = 1 << 20;
    LokiEntries entries = entries_of(chunk);
    const std::vector<uint64_t> order = entries.sort();
    HttpClient::Request request{"POST", url, headers, {}, [&] { return chunk.is_cancelled(); }};
    if (const std::string name = tenant_.fill(chunk.key(), chunk.id()); !name.empty()) {
      request.headers.emplace_back("X-Scope-OrgID", name);
    }
    if (!bearer_token_file.empty()) {
      const std::string token = read_whole_file(bearer_token_file);
      request.headers.emplace_back("Authorization", fmt::format("Bearer {}", trim(token)));
      check_headers(request.headers, {bearer_token_file});
    }
    send_in_parts(
        chunk, entries.counts_within(kRequestSize),
        [&](uint64_t first, uint64_t count) { return push(request, entries.request(first, count)); }, order);
  }

 private:
  static constexpr std::string_view kPushPath = "/loki/api/v1/push";

  [[nodiscard]] LokiEntries entries_of(Chunk& chunk) const {
    LokiEntries entries;
    std::string labels;
    std::string line;
    chunk.for_each_batch([&](Batch& batch) {
      for (size_t i = 0; i < batch.records.size(); ++i) {
        Record& record = batch.records[i];
        labels.clear();
        append_json(labels, take_labels(record).object(), *reporter_);
        for (const FieldPath& path : remove_keys) path.remove(record);
        entries.add(labels, record.time, chunk.record_ids()[i], line_of(record, line), *reporter_);
      }
    });
    return entries;
  }

  [[nodiscard]] Record take_labels(Record& record) const {
    Record labels(record.arena(), {});
    for (const auto& [name, path] : labels_) {
      if (const Value* value = path.find(record)) append_label(labels, name, *value);
    }
    for (const auto& label : labels_) label.second.remove(record);
    if (const Value pod = member(member(record.object(), "kubernetes"), "labels");
        extract_kubernetes_labels && pod.is_object()) {
      for (const Field& field : pod.fields()) append_label(labels, field.key, field.value);
    }
    for (const auto& [name, value] : extra_labels) append_label(labels, name, Value::text(value));
    merge_repeated_keys(labels);
    // Loki takes no entry without one.
    if (labels.fields().empty()) labels.append("job", Value::text("lagline"));
    std::ranges::sort(labels.fields(), {}, &Field::key);
    return labels;
  }

  /// A view of the record or of `room`.
  std::string_view line_of(const Record& record, std::string& room) const {
    room.clear();
    if (drop_single_key && record.fields().size() == 1) {
      const Value value = record.fields()[0].value;
      if (value.is_text()) return value.as_text();
      append_json(room, value, *reporter_);
    } else if (line_format == LineFormat::Json) {
      append_json(room, record.object(), *reporter_);
    } else {
      append_key_values(room, record);
    }
    return room;
  }

  /// As a RangeSender. Loki stores the valid entries of a request that it refuses, and takes a repeat of them once.
  std::optional<std::string> push(HttpClient::Request& request, const std::string& body) {
    std::string gzipped;
    if (compress == "gzip") append_gzip(gzipped, body);
    request.body = compress == "gzip" ? gzipped : body;
    HttpClient::Response response;
    try {
      response = client_->send(request);
    } catch (const Error& error) {
      fail("cannot send to {}: {}", shown_, error.cause());
    }
    constexpr int64_t kIngestionBlocked = 260;
    if (response.status / 100 == 2 && response.status != kIngestionBlocked) return std::nullopt;
    const std::string_view text = trim(response.body);
    std::string why =
        fmt::format("{} answered {}{}{}", shown_, response.status, text.empty() ? "" : ": ", printable(text, 400));
    if (response.status == 400 || response.status == 413 || response.status == 422) return why;
    if (response.status >= 500) throw Error(why);
    throw Refused(why);
  }

  Reporter* reporter_ = nullptr;
  std::optional<HttpClient> client_;
  std::string shown_;
  Placeholders tenant_;
  std::vector<std::pair<std::string, FieldPath>> labels_;
};

const Register<Loki> registered{"loki"};

}  // namespace
}  // namespace lagline
