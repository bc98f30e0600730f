#include "pipeline/aws/client.h"

#include "formats/json.h"
#include "formats/text.h"

namespace lagline::aws {

void Client::configure_as(const Setup& setup, const Service& service, const OptionNames& names) {
  using namespace std::chrono_literals;
  service_ = service;
  region_ = located_at(setup.where(names.region), [&] { return find_region(region_, credentials.profile_name()); });
  const std::optional<Endpoint> custom =
      located_at(setup.where(names.endpoint), [&] { return Endpoint::find_custom(service, given_endpoint_); });
  const bool is_s3 = service.name == kS3.name;
  if (custom && !custom->path.empty() && !is_s3) {
    fail_at(setup.where(names.endpoint), "{}: it must be an address without a path", names.endpoint);
  }
  if (region_.empty() && !custom && !is_s3) {
    fail("{} is needed, since neither it nor $AWS_REGION is set", names.region);
  }
  if (region_.empty()) region_ = kDefaultRegion;
  endpoint_ = custom.value_or(Endpoint::of(service, region_));

  const HttpClient::Options options{.open_timeout = 10s,
                                    .read_timeout = 30s,
                                    .proxy = proxy_,
                                    .reuse_connections = true,
                                    .kept_of_body = 32 << 20,
                                    .verify_peer = verify_peer_,
                                    .ca_path = first_set({ca_path_, variable("AWS_CA_BUNDLE")}),
                                    .keep_dots_in_path = true};
  http_ = std::make_unique<HttpClient>(options);
  signer_ = std::make_unique<Signer>(credentials, region_, service.name, options, setup.clock(), setup.reporter());
}

HttpClient::Response Client::send(HttpClient::Request request) const {
  signer_->sign(request);
  return http_->send(request);
}

void Client::raise_error_in(const HttpClient::Response& response) const {
  const ServiceError error = ServiceError::in(response, service_);
  if (error.blames_credentials()) signer_->note_refusal();
  error.raise();
}

Value Client::call(std::string_view operation, const Value& request, Arena& arena, const Cancelled& cancelled) const {
  const std::string body = to_json(request);
  const sigv4::Headers headers{{"Content-Type", "application/x-amz-json-1.1"},
                               {"X-Amz-Target", fmt::format("{}.{}", service_.target, operation)}};
  const HttpClient::Response response = send({"POST", endpoint_.url() + "/", headers, body, cancelled});
  if (response.status != 200) raise_error_in(response);
  if (trim(response.body).empty()) return {};
  const Result<Value> reply = JsonReader().read(response.body, arena);
  if (!reply) fail("{} answers {} with status 200, but not as {} would", endpoint_.host, operation, service_.title);
  return *reply;
}

std::span<const Value> members(const Value& object, std::string_view name) {
  const Value list = member(object, name);
  return list.is_array() ? list.items() : std::span<const Value>();
}

}  // namespace lagline::aws
