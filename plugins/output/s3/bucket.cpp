#include "plugins/output/s3/bucket.h"

#include "formats/base64.h"
#include "formats/digest.h"
#include "formats/uri.h"
#include "formats/xml.h"

namespace lagline::s3 {

void Bucket::describe(Schema<Bucket>& s) {
  s.option("s3_bucket", &Bucket::name_).required().help("The bucket's name.");
  s.option("force_path_style", &Bucket::force_path_style_)
      .defaults_to("false")
      .help("Name the bucket in the path, and not in the host name, as most other stores need.");
  describe_as(s, kOptionNames);
}

void Bucket::configure(const Setup& setup) {
  if (!Regex(R"(\A\w[\w.-]*\z)", {}).matches(name_)) {
    fail_at(setup.where("s3_bucket"), "s3_bucket: a name has only letters, digits, dots, dashes and underscores");
  }
  configure_as(setup, aws::kS3, kOptionNames);
  aws::Endpoint address = endpoint();
  // A wildcard certificate covers no dots.
  const bool fits_host_name =
      Regex(address.scheme == "https" ? R"(\A[a-z0-9-]+\z)" : R"(\A[a-z0-9.-]+\z)", {}).matches(name_);
  const bool is_ip_address = Regex(R"(\A(\[|[\d.:]+\z))", {}).matches(address.host);
  if (force_path_style_ || !fits_host_name || is_ip_address) {
    address.path += "/" + name_;
  } else {
    address.host.insert(0, name_ + ".");
  }
  url_ = address.url();
}

HttpClient::Response Bucket::call(Request request, const aws::Cancelled& cancelled, int also_expected) const {
  // A bucket with Object Lock takes nothing without it.
  if (request.method == "PUT") request.headers.emplace_back("Content-MD5", to_base64(md5_of(request.body)));
  const std::string url =
      fmt::format("{}/{}{}{}", url_, uri_encode(request.key, "/"), request.query.empty() ? "" : "?", request.query);
  HttpClient::Response response = send({request.method, url, std::move(request.headers), request.body, cancelled});
  if (response.status == also_expected) return response;
  if (const std::string_view home = response.header("x-amz-bucket-region"); response.status == 301 && !home.empty()) {
    throw aws::ServiceError(aws::kS3, "PermanentRedirect", fmt::format("the bucket needs s3_region {}", home));
  }
  // The reply to a HEAD has no body to name its error in.
  if (request.method == "HEAD" && response.status == 503) throw aws::ServiceError(aws::kS3, "SlowDown", "status 503");
  // The end of a multipart upload can fail after its status of 200 has been sent.
  if (response.status / 100 != 2 || !XmlLeaves(response.body).first("Code").empty()) raise_error_in(response);
  return response;
}

void Bucket::create(const aws::Cancelled& cancelled) const {
  constexpr int kExistsAlready = 409;
  const std::string location = fmt::format(
      "<CreateBucketConfiguration><LocationConstraint>{}</LocationConstraint></CreateBucketConfiguration>", region());
  call({.method = "PUT",
        .headers = {{"Content-Type", "application/xml"}},
        .body = region() == aws::kDefaultRegion ? std::string_view() : location},
       cancelled, kExistsAlready);
}

}  // namespace lagline::s3
