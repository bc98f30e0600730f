#include "pipeline/aws/service_error.h"

#include <random>
#include <thread>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/xml.h"

namespace lagline::aws {

ServiceError::ServiceError(const Service& service, std::string_view error_name, std::string_view message)
    : Refused(fmt::format("{} answers {}{}{}", service.title, printable(error_name), message.empty() ? "" : ": ",
                          printable(message, 500))),
      name(error_name) {}

ServiceError ServiceError::in(const HttpClient::Response& response, const Service& service) {
  Arena arena;
  if (const Result<Value> json = JsonReader().read(response.body, arena); json && json->find("__type") != nullptr) {
    const std::string type = to_text(member(*json, "__type"));
    return {service, type.substr(type.find('#') + 1),
            to_text(member(*json, "message")) + to_text(member(*json, "Message"))};
  }
  const XmlLeaves xml(response.body);
  if (!xml.first("Code").empty()) return {service, xml.first("Code"), xml.first("Message")};
  return {service, std::to_string(response.status), trim(response.body)};
}

bool ServiceError::is_throttling() const {
  return name == "ProvisionedThroughputExceededException" || name == "LimitExceededException" || name == "429" ||
         name == "ServiceUnavailableException" || name.starts_with("SlowDown") ||
         name.find("Throttling") != std::string::npos;
}

bool ServiceError::is_internal() const {
  return name.starts_with("Internal") || name == "ServiceUnavailable" || name.starts_with('5');
}

bool ServiceError::blames_credentials() const {
  return name.starts_with("ExpiredToken") || name == "UnrecognizedClientException" || name == "InvalidAccessKeyId" ||
         name == "InvalidToken" || name == "InvalidSignatureException" || name == "SignatureDoesNotMatch";
}

void ServiceError::raise() const {
  if (is_internal()) throw Error(what());
  throw *this;
}

void Retries::wait_after(const ServiceError& error, size_t records) {
  using namespace std::chrono_literals;
  constexpr int kMaxWaits = 5;
  constexpr int kMaxFailures = 3;
  if (waits_ == kMaxWaits || (!error.is_throttling() && ++failures_ == kMaxFailures)) error.raise();
  if (error.is_throttling()) {
    reporter_.count_event("throttled", records, [&] { return fmt::format("{}; slowing down", error.what()); });
  }
  thread_local std::minstd_rand random(std::random_device{}());
  const int64_t longest_ms = int64_t{100} << waits_++;
  const auto until = std::chrono::steady_clock::now() +
                     std::chrono::milliseconds(std::uniform_int_distribution(longest_ms / 2, longest_ms)(random));
  for (; std::chrono::steady_clock::now() < until; std::this_thread::sleep_for(25ms)) {
    if (chunk_.is_cancelled()) error.raise();
  }
}

}  // namespace lagline::aws
