#include "pipeline/net/http.h"

#include <algorithm>

#include "formats/gzip.h"
#include "formats/json.h"
#include "formats/msgpack.h"
#include "formats/text.h"
#include "pipeline/plugin/parser.h"
#include "plugins/input/network/listener.h"
#include "plugins/parser/time_reader.h"

namespace lagline::network {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kEmptyGif =
    "GIF89a\1\0\1\0\x80\0\0\0\0\0\xFF\xFF\xFF!\xF9\4\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"sv;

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
  std::optional<std::string_view> time;
};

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

/// `pattern` may have one *.
bool origin_matches(std::string_view pattern, std::string_view origin) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == origin;
  return origin.size() + 1 >= pattern.size() && origin.starts_with(pattern.substr(0, star)) &&
         origin.ends_with(pattern.substr(star + 1));
}

template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!trim(line).empty()) visit(line, number);
  }
}

struct Http final : Listener {
  ByteSize body_size_limit;
  Duration keepalive_timeout{};
  std::optional<std::string> add_tag_prefix;
  bool add_remote_addr = false;
  bool add_http_headers = false;
  bool add_query_params = false;
  std::optional<std::vector<std::string>> cors_allow_origins;
  bool cors_allow_credentials = false;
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
    s.option("cors_allow_origins", &Http::cors_allow_origins)
        .help("Web origins that may post, each with at most one `*`. Any other gets 403.");
    s.option("cors_allow_credentials", &Http::cors_allow_credentials)
        .defaults_to("false")
        .help("Let those origins send cookies.");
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
    if (cors_allow_credentials && (!cors_allow_origins || std::ranges::count(*cors_allow_origins, "*") > 0)) {
      fail_at(setup.where("cors_allow_credentials"), "cors_allow_credentials needs cors_allow_origins, and not *");
    }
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
      check_origin(request, response);
      if (request.method == "OPTIONS") {
        response.headers.emplace_back("Access-Control-Allow-Methods", "POST");
        response.headers.emplace_back("Access-Control-Allow-Headers", request.header("Access-Control-Request-Headers"));
      } else if (request.method != "GET" && request.method != "HEAD") {
        take(request);
        if (respond_with_empty_img) {
          response.body = kEmptyGif;
          response.content_type = "image/gif";
        } else if (use_204_response) {
          response.status = 204;
        }
        return intake.after_commit([reply, response] { reply.send(response); });
      }
    } catch (const Refusal& refusal) {
      const std::string_view reason = refusal.status == 413   ? kMessageTooLarge
                                      : refusal.status == 403 ? "origin_refused"
                                                              : kBadMessage;
      reporter->count_dropped(reason, 1, [&] {
        return fmt::format("refusing a request from {} for {}: {}", request.peer.to_string(), printable(request.path),
                           refusal.cause);
      });
      response.status = refusal.status;
      response.body = refusal.cause + '\n';
    }
    reply.send(response);
  }

  void check_origin(const HttpRequest& request, HttpResponse& response) const {
    const std::string_view origin = request.header("Origin");
    if (!cors_allow_origins || origin.empty()) return;
    const auto allowed = std::ranges::find_if(*cors_allow_origins,
                                              [&](const std::string& each) { return origin_matches(each, origin); });
    if (allowed == cors_allow_origins->end()) {
      throw Refusal{403, fmt::format("the origin {} is not in cors_allow_origins", printable(origin))};
    }
    response.headers.emplace_back("Access-Control-Allow-Origin", *allowed == "*" ? "*" : origin);
    response.headers.emplace_back("Vary", "Origin");
    if (cors_allow_credentials) response.headers.emplace_back("Access-Control-Allow-Credentials", "true");
  }

  void take(const HttpRequest& request) {
    std::string unpacked;
    const std::string_view body = body_of(request, unpacked);
    const std::string media_type = media_type_of(request);
    const StringPairs query = form_fields(request.query);
    const bool is_form = !parser && media_type == "application/x-www-form-urlencoded";
    const StringPairs form = is_form ? form_fields(body) : StringPairs();

    Payload payload{kind_of_media_type(media_type), body};
    for (const StringPairs* fields : {&query, &form}) {
      for (const auto& [name, value] : *fields) {
        if (name == "time") payload.time = value;
        if (const auto kind = kind_named(name); kind && !parser) payload = {kind, value, payload.time};
      }
    }

    Batch& batch = intake.batch_for(tag_of(request));
    const size_t first = batch.records.size();
    try {
      payload.bytes = batch.arena().copy(payload.bytes);
      parser ? parse(payload, batch) : decode(payload, batch);
      const std::span<Record> records = std::span(batch.records).subspan(first);
      if (payload.time) set_time(records, *payload.time);
      add_fields(records, request, query, batch.arena());
    } catch (const Refusal&) {
      batch.records.erase(batch.records.begin() + static_cast<ptrdiff_t>(first), batch.records.end());
      throw;
    }
  }

  std::string_view body_of(const HttpRequest& request, std::string& unpacked) const {
    const std::string encoding = ascii_lower(request.header("Content-Encoding"));
    if (encoding.empty() || encoding == "identity") return request.body;
    if (encoding != "gzip" && encoding != "deflate") {
      throw Refusal{400, fmt::format("Content-Encoding is {}, and not gzip or deflate", printable(encoding))};
    }
    const Result<size_t> size = append_inflated(unpacked, request.body, body_size_limit.bytes);
    if (size) return unpacked;
    throw Refusal{size.reason() == kUnpacksTooLarge.reason ? 413 : 400,
                  fmt::format("cannot unpack the body: {}", size.reason())};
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

  void parse(const Payload& payload, Batch& batch) const {
    std::vector<std::string_view> lines;
    if (payload.kind == Payload::Kind::JsonLines) {
      for_each_line(payload.bytes, [&](std::string_view line, size_t) { lines.push_back(line); });
    } else {
      lines.push_back(payload.bytes);
    }
    std::optional<std::string> fault;
    parser->parse(lines, batch, [&](const Parser::BadLine& bad) { fault = fault.value_or(std::string(bad.cause)); });
    if (fault) throw Refusal{400, *fault};
  }

  void decode(const Payload& payload, Batch& batch) {
    if (!payload.kind) {
      throw Refusal{400,
                    "send the Content-Type application/json, application/x-ndjson or application/msgpack, or a "
                    "URL-encoded form field named json, ndjson or msgpack"};
    }
    const Instant now = clock->now();
    const auto add = [&](const Result<Value>& value, size_t line) {
      const auto refuse = [&](std::string_view cause) {
        throw Refusal{400, line == 0 ? std::string(cause) : fmt::format("line {}: {}", line, cause)};
      };
      if (!value) refuse(value.reason());
      for (const Value& object : value->is_array() ? value->items() : std::span(&*value, 1)) {
        if (!object.is_object()) refuse("it is neither an object nor an array of objects");
        Record& record = batch.add(now, object);
        if (!payload.time) take_own_time(record);
      }
    };
    if (payload.kind == Payload::Kind::Json) return add(json_.read(payload.bytes, batch.arena()), 0);
    if (payload.kind == Payload::Kind::JsonLines) {
      return for_each_line(payload.bytes,
                           [&](std::string_view text, size_t line) { add(json_.read(text, batch.arena()), line); });
    }
    for (MsgpackReader reader(payload.bytes); !reader.at_end();) add(reader.read(batch.arena()), 0);
  }

  // A field of that name which is no epoch number is the record's own business.
  void take_own_time(Record& record) const {
    const Value* field = record.find("time");
    if (field == nullptr || field->is_text()) return;
    if (const Result<Instant> time = epoch_.read(*field, record.time)) {
      record.time = *time;
      record.remove("time");
    }
  }

  void set_time(std::span<Record> records, std::string_view text) const {
    const Result<Instant> time = epoch_.read(Value::text(text), clock->now());
    if (!time) throw Refusal{400, fmt::format("time is {}, which is bad: {}", printable(text), time.reason())};
    if (*time == Instant()) return;
    for (Record& record : records) record.time = *time;
  }

  void add_fields(std::span<Record> records, const HttpRequest& request, const StringPairs& query, Arena& arena) const {
    // Every field is copied to every record, so a small request could otherwise take a great deal of memory.
    constexpr size_t kMostAddedFields = 1 << 20;
    const size_t count = (add_http_headers ? request.headers.size() : 0) + (add_query_params ? query.size() : 0);
    if (count * records.size() > kMostAddedFields) throw Refusal{413, "it has too many records for so many headers"};

    const auto add = [&](std::string_view key, std::string_view text) {
      const Field field{arena.copy(key), Value::text(arena.copy(text))};
      for (Record& record : records) record.set(field.key, field.value);
    };
    if (add_http_headers) {
      for (const auto& [name, value] : request.headers) add(field_name("HTTP_", name), value);
    }
    if (add_query_params) {
      for (const auto& [name, value] : query) add(field_name("QUERY_", name), value);
    }
    if (add_remote_addr) {
      const std::string_view proxied = request.header("X-Forwarded-For");
      add("REMOTE_ADDR", proxied.empty() ? request.peer.host() : trim(proxied.substr(0, proxied.find(','))));
    }
  }

  std::optional<HttpProtocol> protocol_;
  JsonReader json_;
  TimeReader epoch_;
};

const Register<Http> registered{"http"};

}  // namespace
}  // namespace lagline::network
