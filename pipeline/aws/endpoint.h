#pragma once

#include <optional>
#include <string>

namespace lagline::aws {

/// What tells one AWS service from another.
struct Service {
  std::string_view title;     // for messages
  std::string_view name;      // in its host names and signatures
  std::string_view variable;  // the end of its AWS_ENDPOINT_URL_ variable
  std::string_view target;    // the start of X-Amz-Target, if it speaks JSON
};

constexpr Service kCloudWatchLogs{"CloudWatch Logs", "logs", "CLOUDWATCH_LOGS", "Logs_20140328"};
constexpr Service kFirehose{"Firehose", "firehose", "FIREHOSE", "Firehose_20150804"};
constexpr Service kKinesis{"Kinesis", "kinesis", "KINESIS", "Kinesis_20131202"};
constexpr Service kS3{"S3", "s3", "S3"};
constexpr Service kSts{"STS", "sts", "STS"};

constexpr std::string_view kDefaultRegion = "us-east-1";

/// `given`, else the environment's, else the profile's; empty if there is none. Throws Error if it is no region's name.
std::string find_region(const std::string& given, const std::string& profile = {});

/// Where a service listens.
struct Endpoint {
  std::string scheme;
  std::string host;  // with its port
  std::string path;  // without a slash at its end

  /// Nothing unless `url` is an HTTP or HTTPS address.
  static std::optional<Endpoint> parse(const std::string& url);
  /// AWS's own, in whichever partition the region lies.
  static Endpoint of(const Service& service, std::string_view region);
  /// `given`, else what the environment says for the service. Throws Error if that is no address.
  static std::optional<Endpoint> find_custom(const Service& service, const std::string& given);

  [[nodiscard]] std::string url() const { return scheme + "://" + host + path; }
};

}  // namespace lagline::aws
