#pragma once

#include "pipeline/aws/client.h"

namespace lagline::s3 {

/// A bucket of S3, or of a service that speaks its protocol. Once it is configured, any thread may use it.
class Bucket : public aws::Client {
 public:
  struct Request {
    std::string method;
    std::string key;    // empty for the bucket itself
    std::string query;  // encoded
    sigv4::Headers headers;
    std::string_view body;
  };

  static void describe(Schema<Bucket>& s);
  void configure(const Setup& setup);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Returns a success, or a reply with the status `also_expected`. Throws as ServiceError::raise() does for any other,
  /// or Error if there is none.
  HttpClient::Response call(Request request, const aws::Cancelled& cancelled, int also_expected = 0) const;
  void create(const aws::Cancelled& cancelled) const;

 private:
  static constexpr OptionNames kOptionNames{"s3_region", "s3_endpoint", "proxy_uri"};

  std::string name_;
  bool force_path_style_ = false;
  std::string url_;
};

}  // namespace lagline::s3
