#include "plugins/output/s3/upload.h"

#include "formats/bytes.h"
#include "formats/digest.h"
#include "formats/uri.h"
#include "formats/xml.h"
#include "plugins/output/s3/random_names.h"

namespace lagline::s3 {
namespace {

// S3 asks for at least 5 MiB, and some stores for parts of equal size.
constexpr size_t kPartSize = 8 << 20;
constexpr std::string_view kIdHeader = "x-amz-meta-lagline-id";

}  // namespace

Upload::Upload(const Bucket& bucket, Object object, Chunk& chunk, Reporter& reporter)
    : bucket_(bucket), object_(std::move(object)), chunk_(chunk), reporter_(reporter) {
  note_ = {.id = random_uuid()};
  if (!chunk.note().empty()) {
    ByteReader in(chunk.note());
    for (std::string* text : {&note_.id, &note_.naming, &note_.key, &note_.multipart_id}) *text = in.text();
  }
  object_.headers.emplace_back(kIdHeader, note_.id);
}

void Upload::save_note() {
  ByteWriter out;
  for (const std::string* text : {&note_.id, &note_.naming, &note_.key, &note_.multipart_id}) out.text(*text);
  chunk_.save_note(out.str());
}

bool Upload::resume() {
  if (note_.key.empty()) return false;
  // First, so that the earlier try cannot finish after the question.
  abort_multipart();
  const Owner owner = owner_of(note_.key);
  if (owner == Owner::Us) return true;
  return owner != Owner::Other && note_.naming == md5_of(object_.naming) && write();
}

bool Upload::store_as(std::string key) {
  constexpr size_t kLongestKey = 1024;
  if (key.size() > kLongestKey) throw Unrecoverable(fmt::format("its key has more than {} bytes", kLongestKey));
  note_ = {note_.id, md5_of(object_.naming), std::move(key)};
  save_note();
  return write();
}

bool Upload::is_taken(const std::string& key) {
  const Owner owner = owner_of(key);
  return owner == Owner::Us || owner == Owner::Other;
}

Upload::Owner Upload::owner_of(const std::string& key) {
  constexpr int kNotFound = 404;
  try {
    const HttpClient::Response response = call({"HEAD", key, {}, object_.customer_key_headers}, kNotFound);
    if (response.status == kNotFound) return Owner::Nobody;
    return response.header(kIdHeader) == note_.id ? Owner::Us : Owner::Other;
  } catch (const aws::ServiceError& error) {
    if (error.is_throttling()) throw;
    // There may only be no right to read. If more is wrong, the write's reply will say what, as this one cannot.
    return Owner::Unknown;
  }
}

bool Upload::write() {
  try {
    if (write_unless_taken()) return true;
  } catch (const Error&) {
    attempt([&] { abort_multipart(); });
    throw;
  }
  abort_multipart();
  // A request whose reply was lost may have taken the key.
  const Owner owner = owner_of(note_.key);
  return owner == Owner::Us || (owner != Owner::Other && object_.has_unique_key);
}

bool Upload::write_unless_taken() {
  std::string pending;
  if (!whole_) {
    object_.content([&](std::string_view bytes) {
      while (pending.size() + bytes.size() > kPartSize) {
        const size_t room = kPartSize - pending.size();
        send_part(pending.append(bytes.substr(0, room)));
        bytes.remove_prefix(room);
        pending.clear();
      }
      pending += bytes;
    });
  }
  if (note_.multipart_id.empty()) {
    if (!whole_) whole_ = std::move(pending);
    return publish({"PUT", note_.key, {}, object_.headers, *whole_});
  }

  send_part(pending);
  std::string list = "<CompleteMultipartUpload>";
  for (size_t i = 0; i < part_tags_.size(); ++i) {
    list += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", i + 1, part_tags_[i]);
  }
  list += "</CompleteMultipartUpload>";
  return publish({"POST", note_.key, multipart_query(), {{"Content-Type", "application/xml"}}, list});
}

bool Upload::publish(Bucket::Request request) {
  constexpr int kPreconditionFailed = 412;
  if (object_.needs_free_key) request.headers.emplace_back("If-None-Match", "*");
  request.headers.insert(request.headers.end(), object_.customer_key_headers.begin(),
                         object_.customer_key_headers.end());
  return call(request, kPreconditionFailed).status != kPreconditionFailed;
}

void Upload::start_multipart() {
  sigv4::Headers headers = object_.headers;
  headers.insert(headers.end(), object_.customer_key_headers.begin(), object_.customer_key_headers.end());
  note_.multipart_id = XmlLeaves(call({"POST", note_.key, "uploads", headers}).body).first("UploadId");
  if (note_.multipart_id.empty()) fail("S3 answers the start of a multipart upload without an UploadId");
  part_tags_.clear();
  save_note();
}

void Upload::send_part(std::string_view bytes) {
  if (note_.multipart_id.empty()) start_multipart();
  const std::string query = fmt::format("partNumber={}&{}", part_tags_.size() + 1, multipart_query());
  part_tags_.emplace_back(call({"PUT", note_.key, query, object_.customer_key_headers, bytes}).header("ETag"));
}

/// Parts that are left behind are invisible, but are paid for.
void Upload::abort_multipart() {
  constexpr int kNoSuchUpload = 404;
  if (note_.multipart_id.empty()) return;
  try {
    call({"DELETE", note_.key, multipart_query()}, kNoSuchUpload);
  } catch (const aws::ServiceError& error) {
    if (error.is_throttling() || error.blames_credentials()) throw;
    reporter_.count_event("abort_failed", 1, [&] {
      return fmt::format("the parts of an unfinished upload stay in the bucket: {}", error.what());
    });
  }
  note_.multipart_id.clear();
}

std::string Upload::multipart_query() const { return "uploadId=" + uri_encode(note_.multipart_id); }

HttpClient::Response Upload::call(const Bucket::Request& request, int also_expected) {
  for (aws::Retries retries(chunk_, reporter_);;) {
    try {
      return bucket_.call(request, cancelled_, also_expected);
    } catch (const aws::ServiceError& error) {
      if (!error.is_throttling()) throw;
      retries.wait_after(error, 1);
    }
  }
}

}  // namespace lagline::s3
