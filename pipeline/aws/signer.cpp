#include "pipeline/aws/signer.h"

namespace lagline::aws {
namespace {

using namespace std::chrono_literals;

HttpClient::Options options_for_sts(const HttpClient::Options& http) {
  return {.open_timeout = 10s,
          .read_timeout = 30s,
          .proxy = http.proxy,
          .kept_of_body = 64 << 10,
          .verify_peer = http.verify_peer,
          .ca_path = http.ca_path};
}

}  // namespace

Signer::Signer(const CredentialOptions& options, const std::string& region, std::string_view service,
               const HttpClient::Options& http, const Clock& clock, Reporter& reporter)
    : chain_(options, region, options_for_sts(http), clock),
      region_(region),
      service_(service),
      clock_(clock),
      reporter_(reporter) {}

void Signer::sign(HttpClient::Request& request) {
  const sigv4::Credentials keys = credentials(request.is_cancelled);
  sigv4::sign(request, keys, region_, service_, clock_.now());
}

void Signer::note_refusal() {
  const std::lock_guard lock(mutex_);
  current_.reset();
}

sigv4::Credentials Signer::credentials(const Cancelled& cancelled) {
  constexpr Duration kWaitAfterFailure = 10s;
  std::unique_lock lock(mutex_);
  while (is_renewing_ && !current_) {
    renewed_.wait_for(lock, 100ms);
    if (cancelled()) fail("there were no AWS credentials yet when lagline had to stop");
  }
  if (current_ && (is_renewing_ || clock_.uptime() < renew_at_)) return *current_;

  const auto finish = [&](Duration wait) {
    lock.lock();
    is_renewing_ = false;
    renew_at_ = clock_.uptime() + wait;
    renewed_.notify_all();
  };
  is_renewing_ = true;
  lock.unlock();
  try {
    const ExpiringCredentials fresh = chain_.fetch(cancelled);
    finish(time_until_renewal(fresh));
    current_ = fresh.keys;
  } catch (const std::exception& error) {
    finish(kWaitAfterFailure);
    if (!current_) throw;
    reporter_.count_event("renewal_failed", 1,
                          [&] { return fmt::format("the old AWS credentials stay in use: {}", error.what()); });
  }
  return *current_;
}

Duration Signer::time_until_renewal(const ExpiringCredentials& fresh) const {
  // Keys that do not expire may still be replaced in their file.
  if (!fresh.expires) return 1min;
  const Duration left = std::max(*fresh.expires, clock_.now()) - clock_.now();
  return std::max<Duration>({left - 10min, left / 2, 1s});
}

}  // namespace lagline::aws
