#include "plugins/output/s3/object_settings.h"

#include "formats/base64.h"
#include "formats/digest.h"
#include "formats/text.h"

namespace lagline::s3 {

void ObjectSettings::describe(Schema<ObjectSettings>& s) {
  using Self = ObjectSettings;
  s.option("storage_class", &Self::storage_class_).help("Such as STANDARD_IA.");
  s.option("acl", &Self::acl_).help("A canned ACL, such as bucket-owner-full-control.");
  s.option("grant_full_control", &Self::grant_full_control_).help("Who gets every right to an object.");
  s.option("grant_read", &Self::grant_read_).help("Who may read it.");
  s.option("grant_read_acp", &Self::grant_read_acp_).help("Who may read its ACL.");
  s.option("grant_write_acp", &Self::grant_write_acp_).help("Who may write its ACL.");
  s.option("tagging", &Self::tagging_).help("Its tags, as in team=web&keep=90.");
  s.option("s3_metadata", &Self::metadata_).help("Its metadata. Values may have placeholders.");
  s.option("use_server_side_encryption", &Self::encryption_).help("AES256, aws:kms or aws:kms:dsse.");
  s.option("ssekms_key_id", &Self::kms_key_id_).help("The KMS key. It implies aws:kms.");
  s.option("sse_customer_key", &Self::customer_key_).help("Your own key of 32 bytes, as it is or in base64.");
  s.option("sse_customer_algorithm", &Self::customer_algorithm_).defaults_to("AES256").help("That key's algorithm.");
  s.refuse("bucket_lifecycle_rule", "set it on the bucket");
}

void ObjectSettings::configure(const Setup& setup, bool uses_tls) {
  const auto check = [&](std::string_view option, std::string_view value) {
    if (std::ranges::none_of(value, [](char c) { return c == '\r' || c == '\n' || c == '\0'; })) return;
    fail_at(setup.where(option), "{}: it must be one line", option);
  };
  const auto add = [&](std::string_view option, std::string_view header, const std::string& value) {
    check(option, value);
    if (!value.empty()) fixed_headers_.emplace_back(fmt::format("x-amz-{}", header), value);
  };
  if (encryption_.empty() && !kms_key_id_.empty()) encryption_ = "aws:kms";
  add("storage_class", "storage-class", storage_class_);
  add("acl", "acl", acl_);
  add("grant_full_control", "grant-full-control", grant_full_control_);
  add("grant_read", "grant-read", grant_read_);
  add("grant_read_acp", "grant-read-acp", grant_read_acp_);
  add("grant_write_acp", "grant-write-acp", grant_write_acp_);
  add("tagging", "tagging", tagging_);
  add("use_server_side_encryption", "server-side-encryption", encryption_);
  add("ssekms_key_id", "server-side-encryption-aws-kms-key-id", kms_key_id_);

  metadata_at_ = setup.where("s3_metadata");
  for (const auto& [name, value] : metadata_) {
    check("s3_metadata", value);
    if (!Regex(R"(\A[\w.-]+\z)", {}).matches(name)) {
      fail_at(metadata_at_, "s3_metadata: \"{}\" cannot be the name of a header", printable(name));
    }
  }

  if (customer_key_.empty()) return;
  constexpr size_t kKeySize = 32;
  const std::string key = customer_key_.size() == kKeySize ? customer_key_ : from_base64(customer_key_).value_or("");
  if (key.size() != kKeySize) fail_at(setup.where("sse_customer_key"), "sse_customer_key: it must have 32 bytes");
  if (!uses_tls) fail_at(setup.where("sse_customer_key"), "sse_customer_key: it is sent only by HTTPS");
  check("sse_customer_algorithm", customer_algorithm_);
  customer_key_headers_ = {{"x-amz-server-side-encryption-customer-algorithm", customer_algorithm_},
                           {"x-amz-server-side-encryption-customer-key", to_base64(key)},
                           {"x-amz-server-side-encryption-customer-key-md5", to_base64(md5_of(key))}};
}

void ObjectSettings::use_chunk_keys(const ChunkKeys& keys) {
  for (const auto& [name, value] : metadata_) {
    metadata_headers_.emplace_back("x-amz-meta-" + name, Placeholders({.value = value, .value_at = metadata_at_}, keys,
                                                                      Placeholders::Context::Header));
  }
}

sigv4::Headers ObjectSettings::headers_for(const Chunk& chunk) const {
  sigv4::Headers headers = fixed_headers_;
  for (const auto& [name, value] : metadata_headers_) headers.emplace_back(name, value.fill(chunk.key(), chunk.id()));
  return headers;
}

}  // namespace lagline::s3
