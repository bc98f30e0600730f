#include "plugins/output/search/cluster.h"

#include "formats/json.h"
#include "formats/secrets.h"
#include "formats/text.h"

namespace lagline::search {
namespace {

constexpr size_t kLongestQuote = 600;

std::string error_text(const Value& error) {
  if (!error.is_object()) return to_text(error);
  const std::string text = fmt::format("{}: {}", to_text(member(error, "type")), to_text(member(error, "reason")));
  const Value cause = member(error, "caused_by");
  return cause.is_object() ? text + "; " + error_text(cause) : text;
}

std::string quotable(std::string text, const Node& node) {
  for (const std::string& secret : node.secrets) mask_in(text, secret);
  return text.empty() ? "" : ": " + printable(text, kLongestQuote);
}

/// What a proxy says when the node behind it is down, or a node that has lost its cluster.
bool is_outage(int64_t status) { return status >= 502 && status <= 504; }

}  // namespace

std::string_view Node::shown() const { return std::string_view(url).substr(0, url.find('/', url.find("://") + 3)); }

std::string Reply::quote() const {
  Arena arena;
  const Result<Value> json = JsonReader().read(body, arena);
  const Value error = json ? member(*json, "error") : Value();
  const std::string text = error.is_null() ? std::string(trim(body)) : error_text(error);
  return fmt::format("{} answered {}{}", from->shown(), status, quotable(text, *from));
}

std::string Reply::quote(int64_t item_status, const Value& error) const {
  return fmt::format("{} answered {} for a document{}", from->shown(), item_status, quotable(error_text(error), *from));
}

void Reply::raise() const {
  if (status >= 500) throw Error(quote());
  throw Refused(quote());
}

Reply Cluster::send(Chunk& chunk, std::string_view method, std::string_view path, std::string_view body,
                    const StringPairs& headers) {
  HttpClient::Request request{std::string(method), std::string(path), transport_.headers, body,
                              [&] { return chunk.is_cancelled(); }};
  for (const auto& header : headers) {
    const auto has_same_name = [&](const auto& given) { return equal_ignoring_case(given.first, header.first); };
    if (std::ranges::none_of(transport_.headers, has_same_name)) request.headers.push_back(header);
  }
  std::string failure;
  for (const size_t i : order_of_tries()) {
    try {
      Reply reply = send_to(nodes_[i], request);
      if (!is_outage(reply.status)) return reply;
      failure = reply.quote();
    } catch (const Refused&) {
      throw;
    } catch (const Error& error) {
      failure = fmt::format("cannot send to {}: {}", nodes_[i].shown(), error.cause());
    }
    if (chunk.is_cancelled()) break;
    const std::lock_guard lock(mutex_);
    down_until_[i] = transport_.clock->uptime() + transport_.resurrect_after;
  }
  forget();
  throw Error(failure);
}

std::vector<size_t> Cluster::order_of_tries() {
  const std::lock_guard lock(mutex_);
  std::vector<size_t> order;
  for (size_t i = 0; i < nodes_.size(); ++i) order.push_back((next_ + i) % nodes_.size());
  const Duration now = transport_.clock->uptime();
  std::stable_partition(order.begin(), order.end(), [&](size_t i) { return down_until_[i] <= now; });
  next_ = order.front() + 1;
  return order;
}

Reply Cluster::send_to(const Node& node, HttpClient::Request request) const {
  request.url.insert(0, node.url);
  if (!node.authorization.empty()) request.headers.emplace_back("Authorization", node.authorization);
  if (node.signer != nullptr) node.signer->sign(request);
  HttpClient::Response response = transport_.http->send(request);
  // Otherwise a 403 is about permissions, which new credentials would not change.
  if (node.signer != nullptr && response.status == 403 && response.body.find("security token") != std::string::npos) {
    node.signer->note_refusal();
  }
  return {response.status, std::move(response.body), &node};
}

bool Cluster::needs_types(Chunk& chunk, std::optional<int64_t> assumed_version) {
  if (const std::lock_guard lock(mutex_); needs_types_) return *needs_types_;
  const Reply reply = send(chunk, "GET", "/");
  // An account that may only write gets 403 here.
  if (reply.status == 401 || reply.status == 429 || reply.status >= 500) reply.raise();
  Arena arena;
  const Result<Value> json = JsonReader().read(reply.body, arena);
  const Value version = json ? member(*json, "version") : Value();
  const std::string number = to_text(member(version, "number"));
  std::optional<int64_t> major = parse_integer(std::string_view(number).substr(0, number.find('.')));
  if (!major) major = assumed_version;

  const std::lock_guard lock(mutex_);
  return needs_types_.emplace(major && *major < 7 && member(version, "distribution") != Value::text("opensearch"));
}

void Cluster::prepare_once(const std::string& name, const std::function<void()>& prepare) {
  constexpr size_t kMostRemembered = 10'000;
  if (const std::lock_guard lock(mutex_); prepared_.contains(name)) return;
  prepare();
  const std::lock_guard lock(mutex_);
  if (prepared_.size() >= kMostRemembered) prepared_.clear();
  prepared_.insert(name);
}

void Cluster::forget() {
  const std::lock_guard lock(mutex_);
  needs_types_.reset();
  prepared_.clear();
}

}  // namespace lagline::search
