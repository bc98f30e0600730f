#pragma once

#include "plugins/output/s3/bucket.h"

namespace lagline::s3 {

/// One try at storing a chunk as an object. Its methods throw as BufferedOutput::send() does.
///
/// A chunk becomes one object, however many tries it takes, because:
///  - Before a key is written to, the chunk's note says so, which also fixes the chunk's records.
///  - The object carries an id from that note, so a later try can tell it from another writer's.
///  - A write takes effect only if its key is free.
class Upload {
 public:
  /// Hands the object's bytes to its argument, part by part.
  using Content = std::function<void(const std::function<void(std::string_view)>&)>;

  struct Object {
    Content content;
    sigv4::Headers headers;               // of the request that creates it
    sigv4::Headers customer_key_headers;  // of every request
    std::string naming;                   // the key's format; an earlier try's key counts only if it is the same
    bool has_unique_key = false;
    bool needs_free_key = true;
  };

  Upload(const Bucket& bucket, Object object, Chunk& chunk, Reporter& reporter);

  /// Takes up where an earlier try stopped, if there was one. True if the object is stored then.
  bool resume();
  /// True if the object is stored, and false if another has the key.
  bool store_as(std::string key);

  /// False also if S3 will not say.
  bool is_taken(const std::string& key);

 private:
  enum class Owner { Nobody, Us, Other, Unknown };

  struct Note {
    std::string id;
    std::string naming;  // a hash
    std::string key;
    std::string multipart_id;
  };

  void save_note();
  Owner owner_of(const std::string& key);
  bool write();
  bool write_unless_taken();
  /// Sends what makes the object appear. False if its key is taken.
  bool publish(Bucket::Request request);

  void start_multipart();
  void send_part(std::string_view bytes);
  void abort_multipart();
  [[nodiscard]] std::string multipart_query() const;

  /// Sends it again for a while if S3 is throttling.
  HttpClient::Response call(const Bucket::Request& request, int also_expected = 0);

  const Bucket& bucket_;
  Object object_;
  Chunk& chunk_;
  Reporter& reporter_;
  const aws::Cancelled cancelled_ = [this] { return chunk_.is_cancelled(); };
  Note note_;
  std::optional<std::string> whole_;  // once the content is known to fit in one request
  std::vector<std::string> part_tags_;
};

}  // namespace lagline::s3
