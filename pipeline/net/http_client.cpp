#include "pipeline/net/http_client.h"

#include <curl/curl.h>

#include <array>
#include <mutex>

#include "formats/base64.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "formats/units.h"

namespace lagline {
namespace {

using Steady = std::chrono::steady_clock;

struct Free {
  void operator()(CURL* handle) const { curl_easy_cleanup(handle); }
  void operator()(CURLU* url) const { curl_url_cleanup(url); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
  void operator()(char* text) const { curl_free(text); }
};
using Handle = std::unique_ptr<CURL, Free>;

template <class T>
void set(const Handle& handle, CURLoption option, T value) {
  const CURLcode result = curl_easy_setopt(handle.get(), option, value);
  if (result != CURLE_OK) fail("libcurl refuses a setting: {}", curl_easy_strerror(result));
}

void set_unless_empty(const Handle& handle, CURLoption option, const std::string& text) {
  if (!text.empty()) set(handle, option, text.c_str());
}

Handle make_handle(const HttpClient::Options& options) {
  Handle handle(curl_easy_init());
  if (!handle) fail("libcurl cannot start");
  set(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  set(handle, CURLOPT_NOSIGNAL, 1L);
  // Otherwise giving up would wait for a name lookup that hangs.
  set(handle, CURLOPT_QUICK_EXIT, 1L);
  set(handle, CURLOPT_USERAGENT, "lagline");
  set(handle, CURLOPT_CONNECTTIMEOUT_MS, std::chrono::ceil<std::chrono::milliseconds>(options.open_timeout).count());
  set(handle, CURLOPT_FORBID_REUSE, options.reuse_connections ? 0L : 1L);
  set(handle, CURLOPT_PATH_AS_IS, options.keep_dots_in_path ? 1L : 0L);
  if (options.proxy) set(handle, CURLOPT_PROXY, options.proxy->c_str());
  if (options.username) {
    set(handle, CURLOPT_USERNAME, options.username->c_str());
    set(handle, CURLOPT_PASSWORD, options.password.c_str());
  }
  set(handle, CURLOPT_SSL_VERIFYPEER, options.verify_peer ? 1L : 0L);
  set(handle, CURLOPT_SSL_VERIFYHOST, options.verify_peer ? 2L : 0L);
  set(handle, CURLOPT_SSLVERSION, long{options.only_tls_1_3 ? CURL_SSLVERSION_TLSv1_3 : CURL_SSLVERSION_TLSv1_2});
  set_unless_empty(handle, CURLOPT_SSL_CIPHER_LIST, options.ciphers);
  set_unless_empty(handle, CURLOPT_CAINFO, options.ca_path);
  // Whoever names an authority trusts that one alone.
  if (!options.ca_path.empty()) set(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  set_unless_empty(handle, CURLOPT_SSLCERT, options.certificate_path);
  set_unless_empty(handle, CURLOPT_SSLKEY, options.key_path);
  // Without one, OpenSSL would ask at the terminal.
  set(handle, CURLOPT_KEYPASSWD, options.key_passphrase.c_str());
  return handle;
}

void set_body(const Handle& handle, const HttpClient::Request& request) {
  // This also undoes what the handle's last request has set.
  set(handle, CURLOPT_HTTPGET, 1L);
  if (request.method == "HEAD") return set(handle, CURLOPT_NOBODY, 1L);
  if (request.body.empty() && (request.method == "GET" || request.method == "DELETE")) return;
  set(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
}

/// What libcurl's callbacks share during one request.
struct Transfer {
  const HttpClient::Request& request;
  const HttpClient::Options& options;
  CURL* handle;
  HttpClient::Response response;
  std::string why_given_up;
  bool is_connected = false;
  curl_off_t moved = 0;
  Steady::time_point last_moved;

  [[nodiscard]] long status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static int on_connected(void* self, char* /*peer*/, char* /*own*/, int /*peer_port*/, int /*own_port*/) {
    static_cast<Transfer*>(self)->is_connected = true;
    static_cast<Transfer*>(self)->last_moved = Steady::now();
    return CURL_PREREQFUNC_OK;
  }

  static size_t on_body(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (!transfer.request.on_body || transfer.status() != 200) {
      std::string& body = transfer.response.body;
      body.append(bytes, std::min(size, transfer.options.kept_of_body - body.size()));
      return size;
    }
    try {
      transfer.request.on_body({bytes, size});
      return size;
    } catch (const Error& error) {
      transfer.why_given_up = error.what();
      return 0;
    }
  }

  static int on_progress(void* self, curl_off_t /*due*/, curl_off_t received, curl_off_t /*to_send*/, curl_off_t sent) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (std::exchange(transfer.moved, received + sent) != received + sent) transfer.last_moved = Steady::now();
    if (transfer.request.is_cancelled()) {
      transfer.why_given_up = "no answer came before lagline had to stop";
    } else if (transfer.is_connected && Steady::now() - transfer.last_moved > transfer.options.read_timeout) {
      transfer.why_given_up =
          "no answer within the read_timeout of " + describe_duration(transfer.options.read_timeout);
    }
    return transfer.why_given_up.empty() ? 0 : 1;
  }
};

/// A server that refuses a request often quotes it, and its answer then goes into the log.
void mask_secrets_in(std::string& answer, const HttpClient::Request& request, const HttpClient::Options& options) {
  for (const auto& [name, value] : request.headers) {
    if (names_a_secret(name)) mask_in(answer, std::string_view(value).substr(value.rfind(' ') + 1));
  }
  if (options.username) mask_in(answer, to_base64(*options.username + ":" + options.password));
  mask_in(answer, options.password);
  const std::unique_ptr<CURLU, Free> parts(curl_url());
  curl_url_set(parts.get(), CURLUPART_URL, request.url.c_str(), 0);
  const auto part = [&](CURLUPart which, unsigned flags = 0) -> std::string {
    char* text = nullptr;
    return curl_url_get(parts.get(), which, &text, flags) == CURLUE_OK ? std::unique_ptr<char, Free>(text).get() : "";
  };
  mask_in(answer, to_base64(part(CURLUPART_USER, CURLU_URLDECODE) + ":" + part(CURLUPART_PASSWORD, CURLU_URLDECODE)));
  for (const CURLUPart which : {CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_PATH}) mask_in(answer, part(which));
}

}  // namespace

struct HttpClient::State {
  const Options options;
  std::mutex mutex;
  std::vector<Handle> idle;  // each keeps its own connections

  Handle take() {
    const std::lock_guard lock(mutex);
    if (idle.empty()) return make_handle(options);
    Handle handle = std::move(idle.back());
    idle.pop_back();
    return handle;
  }
};

HttpClient::HttpClient(Options options) : state_(new State{std::move(options)}) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) fail("libcurl cannot start: {}", curl_easy_strerror(started));
}

HttpClient::~HttpClient() = default;

std::string_view HttpClient::Response::header(std::string_view name) const {
  for (const auto& [each, value] : headers) {
    if (equal_ignoring_case(each, name)) return value;
  }
  return {};
}

std::optional<std::string> HttpClient::public_part(const std::string& url) {
  const std::unique_ptr<CURLU, Free> parts(curl_url());
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    curl_url_set(parts.get(), secret, nullptr, 0);
  }
  char* text = nullptr;
  if (curl_url_get(parts.get(), CURLUPART_URL, &text, 0) != CURLUE_OK) return std::nullopt;
  const std::unique_ptr<char, Free> owned(text);
  const std::string shown = text;
  return shown.starts_with("http://") || shown.starts_with("https://") ? std::optional(shown) : std::nullopt;
}

HttpClient::Response HttpClient::send(const Request& request) {
  // Expect: 100-continue costs a round trip, or a second with a server that does not answer it.
  const std::unique_ptr<curl_slist, Free> headers(curl_slist_append(nullptr, "Expect:"));
  for (const auto& [name, value] : request.headers) {
    curl_slist_append(headers.get(), (value.empty() ? name + ";" : fmt::format("{}: {}", name, value)).c_str());
  }
  Handle handle = state_->take();
  Transfer transfer{request, state_->options, handle.get()};
  std::array<char, CURL_ERROR_SIZE> error{};

  set(handle, CURLOPT_URL, request.url.c_str());
  set(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(handle, CURLOPT_HTTPHEADER, headers.get());
  set_body(handle, request);
  set(handle, CURLOPT_PREREQFUNCTION, &Transfer::on_connected);
  set(handle, CURLOPT_WRITEFUNCTION, &Transfer::on_body);
  set(handle, CURLOPT_XFERINFOFUNCTION, &Transfer::on_progress);
  for (const CURLoption data : {CURLOPT_PREREQDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
    set(handle, data, &transfer);
  set(handle, CURLOPT_NOPROGRESS, 0L);
  set(handle, CURLOPT_ERRORBUFFER, error.data());
  const CURLcode result = curl_easy_perform(handle.get());
  // The handle outlives what these point to.
  set(handle, CURLOPT_NOPROGRESS, 1L);
  set(handle, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

  if (!transfer.why_given_up.empty()) throw Error(transfer.why_given_up);
  // libcurl quotes a proxy's whole address, with its password.
  if (std::string_view(error.data()).starts_with("Unsupported proxy")) fail("the proxy's address is not valid");
  if (result != CURLE_OK) throw Error(error[0] != '\0' ? error.data() : curl_easy_strerror(result));
  transfer.response.status = transfer.status();
  for (curl_header* each = nullptr; (each = curl_easy_nextheader(handle.get(), CURLH_HEADER, -1, each)) != nullptr;) {
    transfer.response.headers.emplace_back(each->name, each->value);
  }
  // Not only above 299, since Loki refuses with 260.
  if (transfer.response.status > 206) mask_secrets_in(transfer.response.body, request, state_->options);
  const std::lock_guard lock(state_->mutex);
  state_->idle.push_back(std::move(handle));
  return std::move(transfer.response);
}

}  // namespace lagline
