#pragma once

#include "pipeline/aws/sigv4.h"
#include "pipeline/buffer/chunk.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/schema/schema.h"

namespace lagline::s3 {

/// The options that become headers of each object: its class, rights, encryption and metadata.
class ObjectSettings {
 public:
  static void describe(Schema<ObjectSettings>& s);
  void configure(const Setup& setup, bool uses_tls);
  void use_chunk_keys(const ChunkKeys& keys);

  /// For the request that creates the object.
  [[nodiscard]] sigv4::Headers headers_for(const Chunk& chunk) const;
  /// For every request about the object.
  [[nodiscard]] const sigv4::Headers& customer_key_headers() const { return customer_key_headers_; }

 private:
  std::string storage_class_;
  std::string acl_;
  std::string grant_full_control_;
  std::string grant_read_;
  std::string grant_read_acp_;
  std::string grant_write_acp_;
  std::string tagging_;
  std::string encryption_;
  std::string kms_key_id_;
  std::string customer_algorithm_;
  std::string customer_key_;
  StringPairs metadata_;

  Location metadata_at_;
  sigv4::Headers fixed_headers_;
  sigv4::Headers customer_key_headers_;
  std::vector<std::pair<std::string, Placeholders>> metadata_headers_;
};

}  // namespace lagline::s3
