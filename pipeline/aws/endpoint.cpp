#include "pipeline/aws/endpoint.h"

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/text.h"
#include "pipeline/aws/environment.h"
#include "pipeline/net/http_client.h"

namespace lagline::aws {
namespace {

struct Partition {
  std::string_view region_prefix;
  std::string_view domain;
};

constexpr auto kPartitions = std::to_array<Partition>({
    {"cn-", "amazonaws.com.cn"},
    {"eusc-", "amazonaws.eu"},
    {"eu-isoe-", "cloud.adc-e.uk"},
    {"us-iso-", "c2s.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov"},
    {"us-isof-", "csp.hci.ic.gov"},
    {"", "amazonaws.com"},
});

}  // namespace

std::string find_region(const std::string& given, const std::string& profile) {
  std::string region = first_set({given, variable("AWS_REGION"), variable("AWS_DEFAULT_REGION")});
  if (region.empty()) region = Profile(profile)["region"];
  // It becomes part of a host name.
  if (!std::ranges::all_of(region, [](char c) { return is_word_char(c) || c == '-'; })) {
    fail("\"{}\" is not the name of a region, such as eu-west-1", printable(region));
  }
  return region;
}

std::optional<Endpoint> Endpoint::parse(const std::string& url) {
  std::optional<std::string> plain = HttpClient::public_part(url);
  if (!plain) return std::nullopt;
  const size_t host = plain->find("://") + 3;
  const size_t path = plain->find('/', host);
  while (plain->ends_with('/')) plain->pop_back();
  return Endpoint{plain->substr(0, host - 3), plain->substr(host, path - host), plain->substr(path)};
}

Endpoint Endpoint::of(const Service& service, std::string_view region) {
  const auto is_home = [&](const Partition& each) { return region.starts_with(each.region_prefix); };
  // In GovCloud the usual endpoints of most services are the FIPS ones.
  const bool is_always_fips =
      region.starts_with("us-gov-") && service.name != kS3.name && service.name != kFirehose.name;
  const bool needs_fips_name = is_switched_on("AWS_USE_FIPS_ENDPOINT") && !is_always_fips;
  return {"https", fmt::format("{}{}.{}.{}", service.name, needs_fips_name ? "-fips" : "", region,
                               std::ranges::find_if(kPartitions, is_home)->domain)};
}

std::optional<Endpoint> Endpoint::find_custom(const Service& service, const std::string& given) {
  const std::string url =
      first_set({given, variable(fmt::format("AWS_ENDPOINT_URL_{}", service.variable)), variable("AWS_ENDPOINT_URL")});
  if (url.empty()) return std::nullopt;
  std::optional<Endpoint> endpoint = parse(url);
  if (!endpoint) fail("the endpoint of {} must be an address, such as http://127.0.0.1:4567", service.title);
  return endpoint;
}

}  // namespace lagline::aws
