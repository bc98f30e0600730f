#include "pipeline/net/http2_client.h"

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/net/client.h"
#include "pipeline/net/http.h"
#include "pipeline/net/http2_session.h"

namespace lagline {
namespace {

constexpr size_t kSentAtOnce = 64 << 10;

TlsContext context_for_http2(const TlsSettings& settings) {
  TlsContext context(settings);
  context.negotiate_http2();
  return context;
}

TcpClient connect_for_http2(const Http2Client::Options& options, const Timeout& timeout) {
  const std::vector<Address> addresses = Address::resolve(options.host, options.port);
  for (size_t i = 0;; ++i) {
    try {
      TcpClient client(addresses[i], timeout);
      if (options.tls) client.start_tls(context_for_http2(*options.tls), options.host, options.check_name, timeout);
      return client;
    } catch (const Error&) {
      if (i + 1 == addresses.size()) throw;
    }
  }
}

}  // namespace

/// One connection, with one request at a time. After an Error it is of no more use.
class Http2Client::Channel final : public Http2Session<Channel> {
 public:
  Channel(const Options& options, const Timeout& timeout)
      : Http2Session(Role::Client), options_(options), socket_(connect_for_http2(options, timeout)) {
    const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    nghttp2_submit_settings(get(), NGHTTP2_FLAG_NONE, &no_push, 1);
  }

  /// The server may have closed it, or said that it will, while it was idle.
  bool is_usable() try {
    for (int reads = 0; reads < 16; ++reads) {
      std::string bytes;
      if (!socket_.receive_now(bytes) || !take_in(bytes).empty()) return false;
      if (bytes.empty()) return nghttp2_session_check_request_allowed(get()) != 0;
    }
    return false;
  } catch (const Error&) {
    return false;
  }

  HttpClient::Response exchange(const HttpClient::Request& request) {
    submit(request);
    while (!is_answered_) {
      // Pings are no progress, or a server that never answers could hold the request for ever.
      const Duration left = options_.read_timeout - (std::chrono::steady_clock::now() - moved_at_);
      if (request.is_cancelled()) fail("no answer came before lagline had to stop");
      if (left <= Duration::zero()) {
        fail("no answer within the read_timeout of {}", describe_duration(options_.read_timeout));
      }
      const Timeout timeout{options_.read_timeout, request.is_cancelled};
      std::string heard;
      if (const std::string bytes = take_out(kSentAtOnce); !bytes.empty()) {
        socket_.send(bytes, timeout);
        socket_.receive_now(heard);
      } else if (reset_) {
        fail("it ended the request with {}", nghttp2_http2_strerror(*reset_));
      } else if (has_ended()) {
        fail("it does not speak HTTP/2, or has ended the connection");
      } else {
        socket_.receive(heard, timeout);
      }
      if (const std::string_view fault = take_in(heard); !fault.empty()) fail("it does not speak HTTP/2: {}", fault);
    }
    return std::move(response_);
  }

  /// Sends the acknowledgements that are due. False if the connection cannot be kept, as when the answer came before
  /// the whole request had left.
  bool make_idle(const Timeout& timeout) try {
    if (!unsent_.empty()) return false;
    socket_.send(take_out(), timeout);
    return true;
  } catch (const Error&) {
    return false;
  }

  void on_header(int32_t stream, std::string_view name, std::string_view value) {
    if (stream != stream_ || (head_size_ += name.size() + value.size() + 1) > kLargestHttpHead) return;
    if (name == ":status") response_.status = parse_integer(value).value_or(0);
    response_.headers.emplace_back(name, value);
  }
  void on_data(int32_t stream, std::string_view bytes) {
    if (stream == stream_) response_.body += bytes.substr(0, options_.kept_of_body - response_.body.size());
  }
  void on_frame(const nghttp2_frame& frame) {
    const bool can_end = frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA;
    is_answered_ |= frame.hd.stream_id == stream_ && can_end && (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }
  void on_close(int32_t stream, uint32_t error_code) {
    if (stream == stream_) reset_ = error_code;
  }
  std::pair<size_t, uint32_t> fill_body(int32_t /*stream*/, std::span<char> room) {
    const size_t size = unsent_.copy(room.data(), room.size());
    unsent_.remove_prefix(size);
    moved_at_ = std::chrono::steady_clock::now();
    return {size, unsent_.empty() ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE};
  }

 private:
  void submit(const HttpClient::Request& request) {
    const bool is_v6 = options_.host.find(':') != std::string::npos;
    const std::string host = is_v6 ? '[' + options_.host + ']' : options_.host;
    Headers headers{{":method", request.method},
                    {":scheme", options_.tls ? "https" : "http"},
                    {":authority", fmt::format("{}:{}", host, options_.port)},
                    {":path", request.url}};
    headers.insert(headers.end(), request.headers.begin(), request.headers.end());
    const std::vector<nghttp2_nv> list = list_of(headers);
    const nghttp2_data_provider body = body_provider();
    stream_ = nghttp2_submit_request(get(), nullptr, list.data(), list.size(), &body, nullptr);
    if (stream_ < 0) fail("cannot make a request: {}", nghttp2_strerror(stream_));
    unsent_ = request.body;
    response_ = {};
    head_size_ = 0;
    is_answered_ = false;
    reset_.reset();
    moved_at_ = std::chrono::steady_clock::now();
  }

  const Options& options_;
  TcpClient socket_;

  // Of the present request.
  int32_t stream_ = 0;
  std::string_view unsent_;
  HttpClient::Response response_;
  size_t head_size_ = 0;
  bool is_answered_ = false;
  std::optional<uint32_t> reset_;
  std::chrono::steady_clock::time_point moved_at_;
};

Http2Client::Http2Client(Options options) : options_(std::move(options)) {
  if (options_.tls) context_for_http2(*options_.tls);
}

Http2Client::~Http2Client() = default;

std::unique_ptr<Http2Client::Channel> Http2Client::take_idle() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<Channel> channel = std::move(idle_.back());
    idle_.pop_back();
    if (channel->is_usable()) return channel;
  }
  return nullptr;
}

HttpClient::Response Http2Client::send(const HttpClient::Request& request) {
  std::unique_ptr<Channel> channel = take_idle();
  const Timeout timeout{options_.open_timeout, request.is_cancelled};
  if (!channel) channel = std::make_unique<Channel>(options_, timeout);
  HttpClient::Response response = channel->exchange(request);
  if (!channel->make_idle(timeout)) return response;
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(channel));
  return response;
}

}  // namespace lagline
