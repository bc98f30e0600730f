#include "plugins/filter/kubernetes/api_client.h"

#include <filesystem>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/os/descriptor.h"

namespace lagline::kubernetes {
namespace {

constexpr size_t kLargestAnswer = 64 << 20;
constexpr int64_t kOk = 200;
constexpr int64_t kNotFound = 404;
constexpr int64_t kGone = 410;

/// What every pod is told of its cluster.
std::optional<std::string> url_in_environment() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr || *host == '\0') return std::nullopt;
  const bool is_ipv6 = std::string_view(host).find(':') != std::string_view::npos;
  return is_ipv6 ? fmt::format("https://[{}]:{}/api", host, port) : fmt::format("https://{}:{}/api", host, port);
}

std::optional<std::string> if_present(const std::string& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent) ? std::optional(path) : std::nullopt;
}

void append_within_limit(std::string& answer, std::string_view more) {
  if (answer.size() + more.size() > kLargestAnswer) fail("its answer is larger than 64 MiB");
  answer += more;
}

Value parse_answer(std::string_view text, Arena& arena) {
  const Result<Value> value = JsonReader().read(text, arena);
  if (!value || !value->is_object()) fail("its answer is no JSON object: {}", printable(text, 80));
  return *value;
}

[[noreturn]] void fail_with_status(const HttpClient::Response& response) {
  Arena arena;
  const Result<Value> status = JsonReader().read(response.body, arena);
  const Value message = status ? member(*status, "message") : Value();
  fail("it answers {}: {}", response.status, printable(message.is_text() ? message.as_text() : response.body, 300));
}

}  // namespace

void ApiClient::describe(Schema<ApiClient>& s) {
  using Self = ApiClient;
  s.option("kubernetes_url", &Self::url_)
      .help("The API. By default it is at `$KUBERNETES_SERVICE_HOST`; without that, records get only their names.");
  s.option("apiVersion", &Self::version_).one_of({"v1"}).defaults_to("v1").help("Its version.");
  s.option("secret_dir", &Self::secret_folder_)
      .defaults_to("/var/run/secrets/kubernetes.io/serviceaccount")
      .help("The folder with the service account's `token` and `ca.crt`.");
  s.option("bearer_token_file", &Self::token_file_).help("In place of that token. It is read for each request.");
  s.option("ca_file", &Self::ca_file_).help("In place of that certificate.");
  s.option("verify_ssl", &Self::verifies_).defaults_to("true").help("Check the API's certificate.");
  s.option("client_cert", &Self::certificate_file_).help("A certificate to log in with, as PEM.");
  s.option("client_key", &Self::key_file_).help("Its key.");
  s.option("open_timeout", &Self::open_timeout_).defaults_to("3s").at_least("1ms").help("For connecting.");
  s.option("read_timeout", &Self::read_timeout_)
      .defaults_to("10s")
      .at_least("1ms")
      .help("For an answer. A start also waits this long for the first list of pods.");
}

void ApiClient::configure(const Setup& setup) {
  for (std::optional<std::string>* text : {&url_, &ca_file_, &token_file_}) {
    if (*text == "") text->reset();
  }
  if (!url_) url_ = url_in_environment();
  if (!url_) return;
  const std::optional<std::string> shown = HttpClient::public_part(*url_);
  if (!shown) fail_at(setup.where("kubernetes_url"), "kubernetes_url must be like https://10.0.0.1:443/api");
  shown_url_ = *shown;
  if (url_->ends_with('/')) url_->pop_back();
  if (!url_->ends_with("/api")) *url_ += "/api";
  if (!ca_file_) ca_file_ = if_present(secret_folder_ + "/ca.crt");
  if (!token_file_) token_file_ = if_present(secret_folder_ + "/token");

  HttpClient::Options options{.open_timeout = open_timeout_,
                              .read_timeout = read_timeout_,
                              .verify_peer = verifies_,
                              .ca_path = ca_file_.value_or(""),
                              .certificate_path = certificate_file_,
                              .key_path = key_file_};
  for_calls_ = std::make_unique<HttpClient>(options);
  options.read_timeout += kWatchTime;
  for_watches_ = std::make_unique<HttpClient>(options);
}

HttpClient::Request ApiClient::request_for(const std::string& path) const {
  HttpClient::Request request{"GET", fmt::format("{}/{}/{}", *url_, version_, path), {{"Accept", "application/json"}}};
  if (!token_file_) return request;
  // kubelet replaces it before it expires.
  const std::string token(trim(without_bom(read_whole_file(*token_file_))));
  if (std::ranges::any_of(token, [](char c) { return c <= ' '; })) {
    fail("{} holds more than a token", printable(*token_file_));
  }
  request.headers.emplace_back("Authorization", "Bearer " + token);
  return request;
}

std::optional<Value> ApiClient::get(const std::string& path, Arena& arena,
                                    const std::function<bool()>& is_cancelled) const {
  std::string answer;
  HttpClient::Request request = request_for(path);
  request.is_cancelled = is_cancelled;
  request.on_body = [&](std::string_view bytes) { append_within_limit(answer, bytes); };
  const HttpClient::Response response = for_calls_->send(request);
  if (response.status == kNotFound) return std::nullopt;
  if (response.status != kOk) fail_with_status(response);
  return parse_answer(answer, arena);
}

bool ApiClient::watch(const std::string& path, const std::function<void(const Value&)>& on_event,
                      const std::function<bool()>& is_cancelled) const {
  std::string line;
  bool is_expired = false;
  const auto take_line = [&] {
    Arena arena;
    const Value event = parse_answer(std::exchange(line, {}), arena);
    if (member(event, "type") != Value::text("ERROR")) return on_event(event);
    const Value status = member(event, "object");
    is_expired = member(status, "code") == Value::integer(kGone);
    if (!is_expired) fail("the watch ends with: {}", printable(to_text(member(status, "message"))));
  };
  HttpClient::Request request = request_for(fmt::format("{}&watch=true&timeoutSeconds={}", path, kWatchTime.count()));
  request.is_cancelled = is_cancelled;
  request.on_body = [&](std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      append_within_limit(line, bytes.substr(0, end));
      take_line();
    }
    append_within_limit(line, bytes);
  };
  const HttpClient::Response response = for_watches_->send(request);
  if (response.status != kOk && response.status != kGone) fail_with_status(response);
  return response.status == kOk && !is_expired;
}

}  // namespace lagline::kubernetes
