#include "pipeline/net/http2.h"

#include <array>
#include <map>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/net/http2_session.h"

namespace lagline {
namespace {

constexpr uint32_t kMaxStreams = 100;
constexpr uint32_t kStreamWindow = 256 << 10;
constexpr int32_t kConnectionWindow = 16 << 20;
constexpr size_t kHeaderOverhead = 32;              // as the protocol counts a header's size
constexpr std::string_view kPrefaceStart = "PRI ";  // no method of HTTP/1.1

struct UndecidedSession final : Session {};

}  // namespace

/// The requests and responses of one connection. Replies keep it alive, since they may be due after its session ends.
class Http2Protocol::Streams final : public Http2Session<Streams> {
 public:
  struct Incoming {
    HttpRequest request;
    ReceiveBuffer body;
    size_t head_size = 0;
    bool has_wide_window = false;
    int refusal = 0;  // a status
  };
  using Requests = std::map<int32_t, Incoming>;

  Streams() : Http2Session(Role::Server) {
    const std::array<nghttp2_settings_entry, 3> settings{{{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
                                                          {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
                                                          {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kLargestHttpHead}}};
    nghttp2_submit_settings(get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(get(), NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
  }

  void on_header(int32_t stream, std::string_view name, std::string_view value) {
    if (stream > last_begun_) unfinished.try_emplace(last_begun_ = stream);
    const auto found = unfinished.find(stream);
    if (found == unfinished.end()) return;
    HttpRequest& request = found->second.request;
    found->second.head_size += name.size() + value.size() + kHeaderOverhead;
    if (found->second.head_size > kLargestHttpHead) {
      found->second.refusal = 431;
    } else if (name == ":method") {
      request.method = value;
    } else if (name == ":path") {
      request.path = value.substr(0, value.find('?'));
      request.query = value.substr(std::min(request.path.size() + 1, value.size()));
    } else if (name != "host" || request.header("host").empty()) {
      request.headers.emplace_back(name == ":authority" ? "host" : name, value);
    }
  }

  void on_data(int32_t stream, std::string_view bytes) {
    nghttp2_session_consume_connection(get(), bytes.size());
    const auto found = unfinished.find(stream);
    if (found == unfinished.end()) {
      // Some clients look for the refusal only when they have sent everything.
      nghttp2_session_consume_stream(get(), stream, bytes.size());
    } else if (found->second.body.size() + bytes.size() > largest_body) {
      found->second.refusal = 413;
      finish(found);
    } else {
      found->second.body.append(bytes);
    }
  }

  void on_frame(const nghttp2_frame& frame) {
    if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
    const bool is_last = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    const auto found = unfinished.find(frame.hd.stream_id);
    if (found == unfinished.end()) {
      // curl 7.88, refused before it has sent everything, then waits until some more bytes come.
      if (is_last) nghttp2_submit_ping(get(), NGHTTP2_FLAG_NONE, nullptr);
      return;
    }
    Incoming& incoming = found->second;
    if (frame.hd.type == NGHTTP2_HEADERS &&
        parse_integer(incoming.request.header("content-length")) > static_cast<int64_t>(largest_body)) {
      incoming.refusal = 413;
    }
    if (incoming.refusal != 0 || is_last) finish(found);
  }

  void on_close(int32_t stream, uint32_t /*error_code*/) {
    abandoned += unfinished.erase(stream);
    outgoing_.erase(stream);
  }

  std::pair<size_t, uint32_t> fill_body(int32_t stream, std::span<char> room) {
    const auto found = outgoing_.find(stream);
    if (found == outgoing_.end()) return {kBodyDeferred, NGHTTP2_DATA_FLAG_NONE};
    Outgoing& outgoing = found->second;
    const size_t size = outgoing.body->take(room.first(std::min(room.size(), Session::kPieceSize)));
    outgoing.unread_for = {};
    if (!outgoing.body->has_ended()) {
      outgoing.is_deferred = size == 0;
      return {outgoing.is_deferred ? kBodyDeferred : size, NGHTTP2_DATA_FLAG_NONE};
    }
    if (outgoing.trailers.empty()) return {size, NGHTTP2_DATA_FLAG_EOF};
    const std::vector<nghttp2_nv> trailers = list_of(outgoing.trailers);
    nghttp2_submit_trailer(get(), stream, trailers.data(), trailers.size());
    return {size, NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM};
  }

  /// Returns the bytes to send.
  std::string respond(int32_t stream, const HttpResponse& response, bool without_body) {
    const bool has_more = !without_body && (!response.body.empty() || !response.trailers.empty());
    if (const std::shared_ptr<OutgoingBody> body = submit_head(stream, response, has_more)) {
      body->append(response.body);
      body->is_whole = true;
    }
    return take_out();
  }

  /// Returns the place for the body; or null if there is none, or the client has given up on the request.
  std::shared_ptr<OutgoingBody> submit_head(int32_t stream, const HttpResponse& response, bool has_body) {
    if (nghttp2_session_get_stream_local_close(get(), stream) != 0) return nullptr;
    Headers headers{{":status", std::to_string(response.status)}, {"content-type", response.content_type}};
    headers.insert(headers.end(), response.headers.begin(), response.headers.end());
    const std::vector<nghttp2_nv> list = list_of(headers);
    const nghttp2_data_provider provider = body_provider();
    nghttp2_submit_response(get(), stream, list.data(), list.size(), has_body ? &provider : nullptr);
    return has_body ? (outgoing_[stream] = {std::make_shared<OutgoingBody>(memory), response.trailers}).body : nullptr;
  }

  /// Has nghttp2 ask again for the bodies that have grown or ended.
  void resume_bodies() {
    for (auto& [stream, outgoing] : outgoing_) {
      if (!outgoing.is_deferred || (outgoing.body->size() == 0 && !outgoing.body->is_whole)) continue;
      outgoing.is_deferred = false;
      nghttp2_session_resume_data(get(), stream);
    }
  }

  /// Gives up the whole responses whose client has long granted no window. The others have a writer to end them.
  void cancel_unread(Duration elapsed) {
    for (auto& [stream, outgoing] : outgoing_) {
      if (outgoing.body->is_whole && (outgoing.unread_for += elapsed) >= Session::kTimeToTakeReplies) {
        nghttp2_submit_rst_stream(get(), NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
      }
    }
  }

  /// For when the session ends. Whole responses are still sent.
  void drop_unfinished() {
    unfinished.clear();
    std::erase_if(outgoing_, [](const auto& each) { return !each.second.body->is_whole; });
  }

  void let_oldest_finish() {
    if (unfinished.empty() || std::exchange(unfinished.begin()->second.has_wide_window, true)) return;
    widen_window(unfinished.begin()->first, largest_body);
  }

  const std::shared_ptr<ReplyMemory> memory = std::make_shared<ReplyMemory>();
  uint64_t largest_body = 0;
  Requests unfinished;
  std::vector<Requests::node_type> finished;  // whole or refused
  size_t abandoned = 0;

 private:
  struct Outgoing {
    std::shared_ptr<OutgoingBody> body;
    Headers trailers;
    bool is_deferred = false;
    Duration unread_for{};
  };

  void widen_window(int32_t stream, uint64_t by) {
    const auto size = static_cast<int32_t>(std::min<uint64_t>(kStreamWindow + by, NGHTTP2_MAX_WINDOW_SIZE));
    nghttp2_session_set_local_window_size(get(), NGHTTP2_FLAG_NONE, stream, size);
  }

  void finish(Requests::iterator request) {
    if (request->second.refusal != 0) widen_window(request->first, 2 * largest_body + kConnectionWindow);
    finished.push_back(unfinished.extract(request));
  }

  int32_t last_begun_ = 0;
  std::map<int32_t, Outgoing> outgoing_;
};

struct Http2Protocol::StreamsSession final : Session {
  ~StreamsSession() override { streams->drop_unfinished(); }

  [[nodiscard]] size_t bytes_held() const override {
    size_t bytes = 0;
    for (const auto& [stream, incoming] : streams->unfinished) bytes += incoming.head_size + incoming.body.size();
    return bytes;
  }
  /// Above the streams' limit, so that only a client that resets its requests has to wait.
  [[nodiscard]] std::optional<size_t> replies_owed() const override { return 2 * kMaxStreams; }

  void pass_time(Duration elapsed) override { streams->cancel_unread(elapsed); }

  void send_more(Connection& connection) override {
    streams->resume_bodies();
    connection.send(streams->take_out(1));  // one frame
  }

  std::shared_ptr<Streams> streams = std::make_shared<Streams>();
};

void Http2Protocol::greet(Connection& connection) { connection.session = std::make_unique<UndecidedSession>(); }

size_t Http2Protocol::receive(Connection& connection, std::string_view bytes) {
  if (dynamic_cast<UndecidedSession*>(connection.session.get()) != nullptr) {
    if (bytes.starts_with(kPrefaceStart)) {
      connection.session = std::make_unique<StreamsSession>();
    } else if (kPrefaceStart.starts_with(bytes)) {
      return 0;
    } else {
      http1_.greet(connection);
    }
  }
  const auto* session = dynamic_cast<StreamsSession*>(connection.session.get());
  if (session == nullptr) return http1_.receive(connection, bytes);
  receive_frames(connection, session->streams, bytes);
  return bytes.size();
}

void Http2Protocol::receive_frames(Connection& connection, const std::shared_ptr<Streams>& streams,
                                   std::string_view bytes) {
  streams->largest_body = largest_body_;
  const std::string_view fault = streams->take_in(bytes);
  for (const Streams::Requests::node_type& node : std::exchange(streams->finished, {})) {
    Streams::Incoming& incoming = node.mapped();
    HttpRequest& request = incoming.request;
    request.body = incoming.body.view();
    request.peer = connection.peer();
    request.is_http2 = true;
    const auto encode = [streams, stream = node.key(), without_body = request.method == "HEAD"](
                            const HttpResponse& response) { return streams->respond(stream, response, without_body); };
    const auto send_head = [&](const HttpResponse& head) { return streams->submit_head(node.key(), head, true); };
    const HttpReply reply{connection.promise(), encode, send_head, streams->memory};
    if (incoming.refusal == 0) {
      handler_(request, reply);
      continue;
    }
    const std::string cause = incoming.refusal == 413
                                  ? "the body is larger than " + describe_size(largest_body_)
                                  : "the headers are larger than " + describe_size(kLargestHttpHead);
    reporter_.count_dropped(kMessageTooLarge, 1, [&] {
      return fmt::format("refusing a request from {}: {}", request.peer.to_string(), cause);
    });
    reply.send(refuser_(request, incoming.refusal, cause));
  }
  streams->let_oldest_finish();
  connection.send(streams->take_out());
  reporter_.count_dropped("incomplete_message", std::exchange(streams->abandoned, 0), [&] {
    return fmt::format("a request from {} was reset before it was whole", connection.peer().to_string());
  });
  if (!fault.empty()) throw BadMessage(fmt::format("not HTTP/2: {}", fault));
  if (streams->has_ended()) connection.close_gently();
}

}  // namespace lagline
