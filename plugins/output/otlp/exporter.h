#pragma once

#include "formats/otlp/response.h"
#include "pipeline/net/http2_client.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// Sends OTLP requests over one of the three transports, and judges the answers. Any thread may use it.
class OtlpExporter {
 public:
  struct Answer {
    std::optional<std::string> refusal;  // the receiver's words, if the request's content or size may be at fault
    otlp::PartialSuccess partial;
  };

  static void describe(Schema<OtlpExporter>& s);
  void configure(const Setup& setup);

  [[nodiscard]] otlp::Format format() const {
    return protocol_ == Protocol::HttpJson ? otlp::Format::Json : otlp::Format::Protobuf;
  }
  /// The scheme, host and port.
  [[nodiscard]] const std::string& shown() const { return shown_; }

  /// Throws Error, Refused or Throttled for a failure that cannot be the fault of a record.
  Answer send(std::string body, const std::function<bool()>& is_cancelled);

 private:
  enum class Protocol { HttpProtobuf, HttpJson, Grpc };
  enum class Compress { Text, Gzip };
  enum class Verify { None, Peer };

  void configure_http();
  void configure_grpc();
  [[nodiscard]] Answer judge_http(const HttpClient::Response& response) const;
  [[nodiscard]] Answer judge_grpc(const HttpClient::Response& response) const;
  [[nodiscard]] Answer accepted(std::string_view body, otlp::Format answered) const;
  [[nodiscard]] std::string in_words(std::string_view status, std::string detail) const;

  std::string endpoint_;
  Protocol protocol_ = Protocol::HttpProtobuf;
  StringPairs headers_;
  Compress compress_ = Compress::Text;
  Duration open_timeout_{};
  Duration read_timeout_{};
  Verify verify_ = Verify::Peer;
  std::string ca_path_;
  std::string certificate_path_;
  std::string key_path_;
  std::string key_passphrase_;

  const Clock* clock_ = nullptr;
  std::string shown_;
  HttpClient::Request request_;
  std::unique_ptr<HttpClient> http_;
  std::unique_ptr<Http2Client> grpc_;
};

}  // namespace lagline
