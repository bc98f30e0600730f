#include "pipeline/net/receive_buffer.h"

#include <sys/mman.h>

#include <new>
#include <utility>

namespace lagline {
namespace {

// A whole read after an unfinished line stays below it, and so costs no fresh pages.
constexpr size_t kLargestOnHeap = 320 << 10;

}  // namespace

void ReceiveBuffer::append(std::string_view bytes) {
  const size_t total = size() + bytes.size();
  if (pages_ == nullptr && total <= kLargestOnHeap) {
    small_ += bytes;
    return;
  }
  if (total > mapped_) reserve_pages(2 * total);
  paged_ += bytes.copy(pages_ + paged_, bytes.size());
}

// Pages take memory only once they are written, and mremap() moves them without copying.
void ReceiveBuffer::reserve_pages(size_t bytes) {
  void* pages = pages_ != nullptr ? ::mremap(pages_, mapped_, bytes, MREMAP_MAYMOVE)
                                  : ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  ::madvise(pages, bytes, MADV_NOHUGEPAGE);
  pages_ = static_cast<char*>(pages);
  mapped_ = bytes;
  paged_ += small_.copy(pages_, small_.size());
  std::string().swap(small_);
}

void ReceiveBuffer::assign(std::string_view bytes) {
  std::string kept(bytes);
  clear();
  small_.swap(kept);
}

void ReceiveBuffer::clear() {
  std::string().swap(small_);
  if (pages_ != nullptr) ::munmap(std::exchange(pages_, nullptr), mapped_);
  paged_ = mapped_ = 0;
}

}  // namespace lagline
