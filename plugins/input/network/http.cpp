#include "pipeline/net/http.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/msgpack.h"
#include "formats/record_cutter.h"
#include "formats/text.h"
#include "pipeline/context/json_repairs.h"
#include "pipeline/net/multipart.h"
#include "pipeline/plugin/parser.h"
#include "plugins/input/network/cors.h"
#include "plugins/input/network/listener.h"
#include "plugins/shared/time_reader.h"

namespace lagline::network {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kEmptyGif =
    "GIF89a\1\0\1\0\x80\0\0\0\0\0\xFF\xFF\xFF!\xF9\4\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"sv;

constexpr std::string_view kMultipart = "multipart/form-data";
constexpr size_t kLargestBodyInOneBatch = 512 << 10;
constexpr size_t kMaxAddedFields = 1 << 20;

/// Thrown to answer a request with an error. None of its records is taken.
struct Refusal {
  int status;
  std::string cause;
};

/// What a request carries, wherever in it that was.
struct Payload {
  enum class Kind { Json, JsonLines, Msgpack };

  std::optional<Kind> kind;
  std::string_view bytes;
  bool compressed = false;
  std::optional<Instant> time;  // the epoch means the time of arrival
  std::span<const StringPairs::value_type> added_fields;
};

[[noreturn]] void refuse_body(Failure failure) {
  throw Refusal{failure.reason == kDecompressedTooLarge.reason ? 413 : 400,
                fmt::format("bad body: {}", failure.reason)};
}

bool is_compressed(const HttpRequest& request) {
  const std::string encoding = ascii_lower(request.header("Content-Encoding"));
  if (encoding.empty() || encoding == "identity") return false;
  if (encoding == "gzip" || encoding == "deflate") return true;
  throw Refusal{400, fmt::format("Content-Encoding is {}, and not gzip or deflate", printable(encoding))};
}

std::string media_type_of(const HttpRequest& request) {
  const std::string_view type = request.header("Content-Type");
  return ascii_lower(trim(type.substr(0, type.find(';'))));
}

std::optional<Payload::Kind> kind_named(std::string_view name) {
  if (name == "json") return Payload::Kind::Json;
  if (name == "ndjson") return Payload::Kind::JsonLines;
  if (name == "msgpack") return Payload::Kind::Msgpack;
  return std::nullopt;
}

std::optional<Payload::Kind> kind_of_media_type(std::string_view type) {
  if (type.ends_with("+json") || type == "application/csp-report") return Payload::Kind::Json;
  for (const std::string_view prefix : {"application/x-", "application/"}) {
    if (type.starts_with(prefix)) return kind_named(type.substr(prefix.size()));
  }
  return std::nullopt;
}

/// User-Agent becomes HTTP_USER_AGENT.
std::string field_name(std::string_view prefix, std::string_view name) {
  std::string key = std::string(prefix) + ascii_upper(name);
  std::ranges::replace(key, '-', '_');
  return key;
}

struct Http final : Listener {
  ByteSize body_size_limit;
  Duration keepalive_timeout{};
  std::optional<std::string> add_tag_prefix;
  bool add_remote_addr = false;
  bool add_http_headers = false;
  bool add_query_params = false;
  Cors cors;
  bool respond_with_empty_img = false;
  bool use_204_response = false;
  std::unique_ptr<Parser> parser;

  static void describe(Schema<Http>& s) {
    s.summary("Receives JSON, NDJSON or MessagePack by POST, and replies once it is stored. /a/b gives the tag a.b.");
    describe_address(s, "9880");
    s.option("body_size_limit", &Http::body_size_limit)
        .defaults_to("32m")
        .at_least("1")
        .at_most("1g")
        .help("Largest body, both as sent and unpacked.");
    s.option("keepalive_timeout", &Http::keepalive_timeout)
        .defaults_to("10s")
        .help("A connection that is silent for so long is closed. With 0, never.");
    s.option("add_tag_prefix", &Http::add_tag_prefix).help("Goes before each tag, with a dot.");
    s.option("add_remote_addr", &Http::add_remote_addr)
        .defaults_to("false")
        .help("Set REMOTE_ADDR to the first entry of X-Forwarded-For, else to the sender's address.");
    s.option("add_http_headers", &Http::add_http_headers)
        .defaults_to("false")
        .help("Add the headers as fields such as HTTP_USER_AGENT.");
    s.option("add_query_params", &Http::add_query_params)
        .defaults_to("false")
        .help("Add the query as fields such as QUERY_NAME.");
    s.include(&Http::cors);
    s.option("respond_with_empty_img", &Http::respond_with_empty_img)
        .defaults_to("false")
        .help("Reply with a GIF of one pixel.");
    s.option("use_204_response", &Http::use_204_response).defaults_to("false").help("Reply 204 in place of 200.");
    describe_connections(s);
    s.section("parse", &Http::parser).help("Reads the whole body, or each line of application/x-ndjson.");
    s.refuse("security", "use client_cert_auth in `<transport tls>`, or a firewall");
  }

  void configure(const Setup& setup) {
    configure_listener(setup, Sockets::Tcp);
    cors.configure(setup);
    if (keepalive_timeout > Duration::zero()) limits.silence = keepalive_timeout;
    epoch_.add("float");
    protocol_.emplace(body_size_limit.bytes,
                      [this](const HttpRequest& request, const HttpReply& reply) { answer(request, reply); });
  }

  void greet(Connection& connection) override { protocol_->greet(connection); }
  size_t receive(Connection& connection, std::string_view bytes) override {
    return protocol_->receive(connection, bytes);
  }

 private:
  void answer(const HttpRequest& request, const HttpReply& reply) {
    HttpResponse response;
    try {
      if (const std::string_view origin = request.header("Origin"); !cors.admit(origin, response)) {
        throw Refusal{403, fmt::format("the origin {} is not in cors_allow_origins", printable(origin))};
      }
      if (request.method == "OPTIONS") {
        response.headers.emplace_back("Access-Control-Allow-Methods", "POST");
        response.headers.emplace_back("Access-Control-Allow-Headers", request.header("Access-Control-Request-Headers"));
      } else if (request.method != "GET" && request.method != "HEAD") {
        json_.take_repairs();
        take(request);
        count_json_repairs(*reporter, json_.take_repairs());
        if (respond_with_empty_img) {
          response.body = kEmptyGif;
          response.content_type = "image/gif";
        } else if (use_204_response) {
          response.status = 204;
        }
        return batcher.after_commit([reply, response] { reply.send(response); });
      }
    } catch (const Refusal& refusal) {
      const std::string_view reason = refusal.status == 413   ? kMessageTooLarge
                                      : refusal.status == 403 ? "origin_refused"
                                                              : kBadMessage;
      reporter->count_dropped(reason, 1, [&] {
        return fmt::format("refusing a request from {} for {}: {}", request.peer.to_string(), printable(request.path),
                           refusal.cause);
      });
      inflating_.close();
      response.status = refusal.status;
      response.body = refusal.cause + '\n';
    }
    reply.send(response);
  }

  void take(const HttpRequest& request) {
    const std::string media_type = media_type_of(request);
    Payload body{kind_of_media_type(media_type), request.body, is_compressed(request)};
    const StringPairs query = form_fields(request.query);
    const bool is_form = media_type == "application/x-www-form-urlencoded" || media_type == kMultipart;
    const StringPairs form = is_form && !parser ? form_in(body, request) : StringPairs();
    std::vector<Payload> payloads;
    for (const StringPairs* fields : {&query, &form}) {
      for (const auto& [name, value] : *fields) {
        if (name == "time") body.time = time_in(value);
        if (const auto kind = kind_named(name); kind && !parser) payloads.push_back({kind, value});
      }
    }
    if (payloads.empty()) payloads.push_back(body);
    const StringPairs added_fields = fields_to_add(request, query);
    for (Payload& payload : payloads) {
      payload.time = body.time;
      payload.added_fields = added_fields;
    }
    take_all_or_none(payloads, tag_of(request));
  }

  // A small body goes into one batch, and is taken out again if it is bad. A large one is first read just to check it.
  void take_all_or_none(std::span<const Payload> payloads, const std::string& tag) {
    open(payloads.front());
    if (payloads.size() > 1 || inflating_.has_more() || inflating_.rest().size() > kLargestBodyInOneBatch ||
        add_http_headers || add_query_params) {
      Batch trial(tag);
      read(payloads, [&]() -> Batch& {
        trial.records.clear();
        trial.arena().clear();
        return trial;
      });
      trial.arena().clear();
      json_.take_repairs();
      open(payloads.front());
      return read(payloads, [&]() -> Batch& { return batcher.batch_for(tag); });
    }
    Batch& batch = batcher.batch_for(tag);
    const auto first = std::ssize(batch.records);
    try {
      read(payloads, [&]() -> Batch& { return batch; });
    } catch (const Refusal&) {
      batch.records.erase(batch.records.begin() + first, batch.records.end());
      throw;
    }
  }

  void open(const Payload& payload) {
    inflating_.open(payload.bytes, payload.compressed ? std::optional(Compression::Gzip) : std::nullopt,
                    body_size_limit.bytes);
    if (const std::optional<Failure> fault = inflating_.refill()) refuse_body(*fault);
  }

  [[nodiscard]] StringPairs form_in(const Payload& payload, const HttpRequest& request) const {
    std::string inflated;
    if (payload.compressed) {
      const Result<size_t> size = append_inflated(inflated, payload.bytes, body_size_limit.bytes);
      if (!size) refuse_body(size.failure());
    }
    const std::string_view body = payload.compressed ? inflated : payload.bytes;
    if (media_type_of(request) != kMultipart) return form_fields(body);
    Result<StringPairs> fields = multipart_fields(request.header("Content-Type"), body);
    if (!fields) refuse_body(fields.failure());
    return *fields;
  }

  [[nodiscard]] std::string tag_of(const HttpRequest& request) const {
    std::string tag = percent_decoded(request.path);
    tag.erase(0, tag.find_first_not_of('/'));
    tag.erase(tag.find_last_not_of('/') + 1);
    std::ranges::replace(tag, '/', '.');
    if (add_tag_prefix) tag = tag.empty() ? *add_tag_prefix : *add_tag_prefix + '.' + tag;
    if (const auto fault = fault_in_tag(tag)) throw Refusal{400, fmt::format("{}; post to /TAG", *fault)};
    return tag;
  }

  [[nodiscard]] RecordCutter::Framing framing_of(const Payload& payload) const {
    using Framing = RecordCutter::Framing;
    if (payload.kind == Payload::Kind::JsonLines) return Framing::Lines;
    if (parser) return Framing::Whole;
    if (payload.kind) return payload.kind == Payload::Kind::Json ? Framing::Json : Framing::Msgpack;
    throw Refusal{400,
                  "send the Content-Type application/json, application/x-ndjson or application/msgpack, or a "
                  "form field named json, ndjson or msgpack"};
  }

  /// The first of them is open already.
  void read(std::span<const Payload> payloads, const std::function<Batch&()>& next_batch) {
    size_t added_fields = 0;
    for (const Payload& payload : payloads) {
      if (&payload != payloads.data()) open(payload);
      read_one(payload, next_batch, added_fields);
    }
  }

  void read_one(const Payload& payload, const std::function<Batch&()>& next_batch, size_t& added_fields) {
    RecordCutter cutter(inflating_, framing_of(payload));
    const Instant now = clock->now();
    while (true) {
      const Result<std::optional<std::string_view>> piece = cutter.next();
      if (!piece) refuse_body(piece.failure());
      if (!*piece) return inflating_.close();

      Batch& batch = next_batch();
      const size_t first = batch.records.size();
      if (const std::optional<std::string> fault =
              parser ? parse(**piece, batch) : decode(**piece, payload, now, batch)) {
        throw Refusal{*fault == kTooManyValues.reason ? 413 : 400,
                      cutter.line_number() == 0 ? *fault : fmt::format("line {}: {}", cutter.line_number(), *fault)};
      }
      const std::span<Record> records = std::span(batch.records).subspan(first);
      // Every field is copied to every record, so a small request could otherwise make a great deal of data.
      added_fields += add_http_headers || add_query_params ? records.size() * payload.added_fields.size() : 0;
      if (added_fields > kMaxAddedFields) throw Refusal{413, "it has too many records for so many headers"};
      complete(records, payload, batch.arena());
    }
  }

  std::optional<std::string> parse(std::string_view piece, Batch& batch) const {
    const std::string_view text = batch.arena().copy(piece);
    std::optional<std::string> fault;
    parser->parse({&text, 1}, batch, [&](const Parser::BadLine& bad) { fault = bad.cause; });
    return fault;
  }

  std::optional<std::string> decode(std::string_view piece, const Payload& payload, Instant now, Batch& batch) {
    Arena& arena = batch.arena();
    const Result<Value> value = payload.kind == Payload::Kind::Msgpack ? MsgpackReader(arena.copy(piece)).read(arena)
                                                                       : json_.read(piece, arena);
    if (!value) return std::string(value.reason());
    for (const Value& object : value->is_array() ? value->items() : std::span(&*value, 1)) {
      if (!object.is_object()) return std::string(RecordCutter::kNotObjects.reason);
      Record& record = batch.add(now, object);
      record.time_is_estimated = true;
      if (!payload.time) take_own_time(record);
    }
    return std::nullopt;
  }

  // A field of that name which is no epoch number is the record's own business.
  void take_own_time(Record& record) const {
    const Value* field = record.find("time");
    if (field == nullptr || field->is_text()) return;
    if (const Result<Instant> time = epoch_.read(*field, record.time)) {
      record.set_parsed_time(*time);
      record.remove("time");
    }
  }

  [[nodiscard]] Instant time_in(std::string_view text) const {
    const Result<Instant> time = epoch_.read(Value::text(text), clock->now());
    if (!time) throw Refusal{400, fmt::format("time is {}, which is bad: {}", printable(text), time.reason())};
    return *time;
  }

  [[nodiscard]] StringPairs fields_to_add(const HttpRequest& request, const StringPairs& query) const {
    StringPairs fields;
    if (add_http_headers) {
      for (const auto& [name, value] : request.headers) fields.emplace_back(field_name("HTTP_", name), value);
    }
    if (add_query_params) {
      for (const auto& [name, value] : query) fields.emplace_back(field_name("QUERY_", name), value);
    }
    if (add_remote_addr) {
      const std::string_view proxied = request.header("X-Forwarded-For");
      fields.emplace_back("REMOTE_ADDR",
                          proxied.empty() ? request.peer.host() : trim(proxied.substr(0, proxied.find(','))));
    }
    return fields;
  }

  static void complete(std::span<Record> records, const Payload& payload, Arena& arena) {
    if (payload.time && *payload.time != Instant()) {
      for (Record& record : records) record.set_parsed_time(*payload.time);
    }
    for (const auto& [name, text] : payload.added_fields) {
      const Field field{arena.copy(name), Value::text(arena.copy(text))};
      for (Record& record : records) record.set(field.key, field.value);
    }
  }

  std::optional<HttpProtocol> protocol_;
  InflatingReader inflating_;
  JsonReader json_{JsonReader::Faults::Repaired};
  TimeReader epoch_;
};

const Register<Http> registered{"http"};

}  // namespace
}  // namespace lagline::network
