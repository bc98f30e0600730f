#include "pipeline/latency/tally_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace lagline {
namespace {

constexpr size_t kTallyBufferSize = 256 << 10;
constexpr size_t kTallyReadSize = 2 << 10;
constexpr std::string_view kTallyFileName = "the report's temporary file";

Descriptor create_unnamed_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = folder + "/lagline-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) fail_with_errno("create a temporary file in", folder);
  ::unlink(path.c_str());
  return file;
}

}  // namespace

void TallyFile::append(size_t group, int64_t start_ms, const WindowTally& tally) {
  const size_t start = buffer_.size();
  buffer_.fixed(uint32_t{0});
  buffer_.varint(group);
  buffer_.signed_varint(start_ms);
  tally.save(buffer_);
  buffer_.overwrite(start, static_cast<uint32_t>(buffer_.size() - start - sizeof(uint32_t)));
  if (buffer_.size() < kTallyBufferSize) return;
  if (!file_) file_ = create_unnamed_file();
  write_all(file_.get(), buffer_.view(), kTallyFileName);
  written_ += buffer_.size();
  buffer_.clear();
}

void TallyFile::read(uint64_t offset, std::span<char> out) const {
  while (!out.empty() && offset < written_) {
    const ssize_t got = ::pread(file_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) fail_with_errno("read", kTallyFileName);
    offset += got;
    out = out.subspan(got);
  }
  if (!out.empty()) buffer_.view().copy(out.data(), out.size(), offset - written_);
}

std::string_view TallyFile::Cursor::take(size_t size) {
  if (ahead_.size() - taken_ < size) {
    ahead_.erase(0, std::exchange(taken_, 0));
    const size_t more = std::min<uint64_t>(std::max(size, kTallyReadSize), end_ - next_);
    ahead_.resize(ahead_.size() + more);
    file_->read(std::exchange(next_, next_ + more), std::span(ahead_).last(more));
  }
  return std::string_view(ahead_).substr(std::exchange(taken_, taken_ + size), size);
}

std::optional<GroupWindow> TallyFile::Cursor::next() {
  if (next_ == end_ && taken_ == ahead_.size()) return std::nullopt;
  const auto size = ByteReader(take(sizeof(uint32_t))).fixed<uint32_t>();
  ByteReader in(take(size));
  GroupWindow window{in.varint(), in.signed_varint(), *empty_};
  window.tally.restore(in);
  return window;
}

}  // namespace lagline
