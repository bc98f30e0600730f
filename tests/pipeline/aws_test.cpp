// Nothing here connects: addresses are compared as text. tests/e2e/test_aws_credentials.py has the servers.

#include "formats/xml.h"
#include "pipeline/aws/signer.h"
#include "pipeline/os/command.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

std::string signature_for(std::string_view service, const std::string& url) {
  HttpClient::Request request{"POST", url, {{"Content-Type", " a   b "}}, "body"};
  sigv4::sign(request, {"key", "secret", "token"}, "eu-west-1", service, at("2021-01-01T00:00:00Z"));
  const std::string& authorization = request.headers.back().second;
  return authorization.substr(authorization.rfind('=') + 1);
}

TEST_CASE("AWS signatures are botocore's for any path and query") {
  CHECK(signature_for("es", "https://a.test") == "ef0b3c23eb9c66c0ecb5d6a84bfedbc426a378f7e07c24e018fed848ebc21fea");
  CHECK(
      signature_for("es", "https://a.test:443/logs-%3Cx%3E/_bulk?pipeline=a%20b&filter_path=items.%2A.error&pretty") ==
      "b8a9df47dc61b61db806552948ca34fce7842c724de063c370d8e924aa09aa4e");
  CHECK(signature_for("es", "http://a.test:9200/a/./b/../c//d/?b=2&a=2&a=1&a-b=") ==
        "c0d4c94f7dbfa4589b6ba43be7771a38c7355795db141638a44b2e4d3e211f06");
  CHECK(signature_for("aoss", "https://a.test/_bulk") ==
        "6238c5dee77a5e3485250d661bc7218ed3d5d438a4f237d7d3c2a988a5cfde63");
  CHECK(signature_for("s3", "https://b.a.test/a//../%C3%BC%20%2B.gz?uploads") ==
        "6f80e52402bbdce43d63f4c2210605558c1e90bee7d6b2171a10553a81d1b3a3");
}

TEST_CASE("AWS endpoints lie in their region's partition") {
  const auto url = [](const aws::Service& service, std::string_view region) {
    return aws::Endpoint::of(service, region).url();
  };
  CHECK(url(aws::kKinesis, "eu-west-1") == "https://kinesis.eu-west-1.amazonaws.com");
  CHECK(url(aws::kS3, "cn-north-1") == "https://s3.cn-north-1.amazonaws.com.cn");
  CHECK(url(aws::kSts, "us-gov-west-1") == "https://sts.us-gov-west-1.amazonaws.com");
  CHECK(url(aws::kCloudWatchLogs, "us-iso-east-1") == "https://logs.us-iso-east-1.c2s.ic.gov");
  CHECK(url(aws::kFirehose, "us-isob-east-1") == "https://firehose.us-isob-east-1.sc2s.sgov.gov");
  CHECK(url(aws::kS3, "us-isof-south-1") == "https://s3.us-isof-south-1.csp.hci.ic.gov");
  CHECK(url(aws::kS3, "eu-isoe-west-1") == "https://s3.eu-isoe-west-1.cloud.adc-e.uk");
  CHECK(url(aws::kS3, "eusc-de-east-1") == "https://s3.eusc-de-east-1.amazonaws.eu");
  setenv("AWS_USE_FIPS_ENDPOINT", "true", 1);
  CHECK(url(aws::kKinesis, "us-east-1") == "https://kinesis-fips.us-east-1.amazonaws.com");
  CHECK(url(aws::kKinesis, "us-gov-west-1") == "https://kinesis.us-gov-west-1.amazonaws.com");
  CHECK(url(aws::kS3, "us-gov-west-1") == "https://s3-fips.us-gov-west-1.amazonaws.com");
  unsetenv("AWS_USE_FIPS_ENDPOINT");
  CHECK(error_of([] { aws::find_region("a.test/"); }) == R"("a.test/" is not the name of a region, such as eu-west-1)");
}

TEST_CASE("a container's token goes by plain HTTP only to this machine or AWS's agents") {
  const auto is_safe = [](const std::string& url) {
    return aws::is_safe_for_container_token(*aws::Endpoint::parse(url));
  };
  for (const char* url : {"http://127.0.0.1:80/a", "http://localhost", "http://[::1]:1", "http://169.254.170.2/v2",
                          "http://169.254.170.23/v1/credentials", "http://[fd00:ec2::23]", "https://a.test"}) {
    CHECK(is_safe(url));
  }
  for (const char* url : {"http://a.test", "http://127.0.0.1.a.test", "http://127.0.0.1@a.test", "http://192.0.2.1"}) {
    CHECK_FALSE(is_safe(url));
  }
}

TEST_CASE("AWS credentials are renewed before they expire, and outlast a renewal that fails") {
  const TempDir folder;
  const auto offer = [&](const std::string& key) {
    folder.write("printed",
                 R"({"SecretAccessKey":"s","Expiration":"2021-01-01T01:00:00Z","AccessKeyId":")" + key + "\"}");
  };
  ManualClock clock;
  Reporter reporter("out", "output", "s3", clock);
  reporter.set_log_level(LogLevel::Error);
  aws::Signer signer({.process = "cat " + folder / "printed"}, "eu-west-1", "es", {}, clock, reporter);
  const auto key_after = [&](Duration wait) {
    clock.advance(wait);
    HttpClient::Request request{.method = "GET", .url = "https://a.test", .is_cancelled = [] { return false; }};
    signer.sign(request);
    const std::string& authorization = request.headers.back().second;
    return authorization.substr(authorization.find('=') + 1, 1);
  };

  offer("A");
  CHECK(key_after(0s) == "A");
  offer("B");
  CHECK(key_after(49min) == "A");
  CHECK(key_after(1min) == "B");
  offer("");
  CHECK(key_after(5min) == "B");
  CHECK(key_after(1s) == "B");
  CHECK(reporter.counts().events.at("renewal_failed") == 1);
  signer.note_refusal();
  CHECK(error_of([&] { key_after(0s); }) == "the credential process gives no AccessKeyId and SecretAccessKey");
  offer("C");
  CHECK(key_after(0s) == "C");
}

TEST_CASE("a command that does not end is killed") {
  const auto never = [] { return false; };
  CHECK(run_command("head -c 100000 /dev/zero; echo a >&2", 1min, never).size() == 100000);
  CHECK(error_of([&] { run_command("sleep 600", 1ms, never); }).starts_with("the command did not end within"));
  CHECK(error_of([&] { run_command("yes", 1min, never); }) == "the command printed too much");
  CHECK(error_of([] { run_command("sleep 600", 1h, [] { return true; }); }).ends_with("when lagline had to stop"));
}

TEST_CASE("XML gives the text of its innermost elements") {
  const XmlLeaves xml("<?xml version='1.0'?><a> <b>1 &amp; &#50;</b> <c> <b>3</b> </c> <d>cut");
  CHECK(xml.first("b") == "1 & 2");
  CHECK(xml.first("c").empty());
  CHECK(xml.first("d").empty());
}

}  // namespace
}  // namespace lagline::test
