#pragma once

// What the HTTP/2 server and client share of nghttp2.

#include <nghttp2/nghttp2.h>

#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lagline {

/// One end of an HTTP/2 connection, as bytes in and bytes out. `End` derives from it, and has these methods:
///
///   void on_header(int32_t stream, std::string_view name, std::string_view value);
///   void on_data(int32_t stream, std::string_view bytes);
///   void on_frame(const nghttp2_frame& frame);  // after its headers or data
///   void on_close(int32_t stream, uint32_t error_code);
///   std::pair<size_t, uint32_t> fill_body(int32_t stream, std::span<char> room);  // a size, and NGHTTP2_DATA_FLAGs
template <class End>
class Http2Session {
 public:
  using Headers = std::vector<std::pair<std::string, std::string>>;

  Http2Session(const Http2Session&) = delete;

  /// Returns why the connection cannot go on, or nothing.
  std::string_view take_in(std::string_view bytes) {
    const auto taken = nghttp2_session_mem_recv(get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    return taken < 0 ? nghttp2_strerror(static_cast<int>(taken)) : "";
  }

  /// The frames that are ready to be sent, up to about `most` bytes.
  std::string take_out(size_t most = SIZE_MAX) {
    std::string bytes;
    for (const uint8_t* start = nullptr; bytes.size() < most;) {
      const auto size = nghttp2_session_mem_send(get(), &start);
      if (size <= 0) break;
      bytes.append(reinterpret_cast<const char*>(start), size);
    }
    return bytes;
  }

  /// True after a GOAWAY from either end, once no stream is open.
  [[nodiscard]] bool has_ended() const {
    return nghttp2_session_want_read(get()) == 0 && nghttp2_session_want_write(get()) == 0;
  }

 protected:
  enum class Role { Client, Server };

  /// A server must grant its flow control windows itself.
  explicit Http2Session(Role role) : session_(nullptr, nghttp2_session_del) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      set_callbacks(callbacks);
      nghttp2_option_set_no_auto_window_update(options, role == Role::Server ? 1 : 0);
      nghttp2_option_set_no_closed_streams(options, 1);
      const auto make = role == Role::Server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
      if (make(&session, callbacks, this, options) == 0) session_.reset(session);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    if (!session_) throw std::bad_alloc();
  }
  ~Http2Session() = default;

  [[nodiscard]] nghttp2_session* get() const { return session_.get(); }

  /// Views of `headers`, which nghttp2 copies and puts in lower case.
  static std::vector<nghttp2_nv> list_of(const Headers& headers) {
    const auto raw = [](const std::string& text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    std::vector<nghttp2_nv> list;
    for (const auto& [name, value] : headers) list.push_back({raw(name), raw(value), name.size(), value.size(), 0});
    return list;
  }

  /// The size that fill_body() gives when it has nothing yet. It is asked again after nghttp2_session_resume_data().
  static constexpr auto kBodyDeferred = static_cast<size_t>(NGHTTP2_ERR_DEFERRED);

  /// A body that comes from fill_body().
  static nghttp2_data_provider body_provider() {
    return {{},
            [](nghttp2_session*, int32_t stream, uint8_t* room, size_t size, uint32_t* flags, nghttp2_data_source*,
               void* self) {
              const auto filled = end_of(self).fill_body(stream, {reinterpret_cast<char*>(room), size});
              *flags |= filled.second;
              return static_cast<ssize_t>(filled.first);
            }};
  }

 private:
  static End& end_of(void* self) { return static_cast<End&>(*static_cast<Http2Session*>(self)); }
  static std::string_view text_of(const uint8_t* bytes, size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
  }

  static void set_callbacks(nghttp2_session_callbacks* callbacks) {
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t, void* self) {
          end_of(self).on_header(frame->hd.stream_id, text_of(name, name_size), text_of(value, value_size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, [](nghttp2_session*, uint8_t, int32_t stream, const uint8_t* bytes, size_t size, void* self) {
          end_of(self).on_data(stream, text_of(bytes, size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks,
                                                         [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                           end_of(self).on_frame(*frame);
                                                           return 0;
                                                         });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](nghttp2_session*, int32_t stream, uint32_t error_code, void* self) {
          end_of(self).on_close(stream, error_code);
          return 0;
        });
  }

  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
};

}  // namespace lagline
