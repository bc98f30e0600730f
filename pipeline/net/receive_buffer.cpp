#include "pipeline/net/receive_buffer.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <new>

namespace lagline {
namespace {

// A whole read after an unfinished line stays below it, and so costs no fresh pages.
constexpr size_t kLargestOnHeap = 320 << 10;
constexpr size_t kMinWorthALoan = 16 << 10;

std::array<char, 3 << 20> kept_pages;  // Fluent Bit's chunks fit
std::atomic_flag kept_pages_are_lent;

char* checked(void* mapping, size_t bytes) {
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  ::madvise(mapping, bytes, MADV_NOHUGEPAGE);
  return static_cast<char*>(mapping);
}

}  // namespace

void ReceiveBuffer::append(std::string_view bytes) {
  const size_t total = size() + bytes.size();
  if (pages_ == nullptr && total <= kLargestOnHeap) {
    small_ += bytes;
    return;
  }
  if (total > room_) reserve_pages(total);
  paged_ += bytes.copy(pages_ + paged_, bytes.size());
}

// Pages take memory only once they are written, and mremap() moves them without copying.
void ReceiveBuffer::reserve_pages(size_t bytes) {
  const size_t room = 2 * bytes;
  if (bytes <= kept_pages.size() && pages_ == nullptr && !kept_pages_are_lent.test_and_set()) {
    move_to(kept_pages.data(), kept_pages.size());
  } else if (pages_ == nullptr || pages_ == kept_pages.data()) {
    move_to(checked(::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), room), room);
  } else {
    pages_ = checked(::mremap(pages_, room_, room, MREMAP_MAYMOVE), room);
    room_ = room;
  }
}

void ReceiveBuffer::move_to(char* pages, size_t room) {
  const size_t moved = view().copy(pages, room);
  clear();
  pages_ = pages;
  paged_ = moved;
  room_ = room;
}

void ReceiveBuffer::assign(std::string_view bytes) {
  if (pages_ == kept_pages.data() && bytes.size() >= kMinWorthALoan && bytes.size() <= room_) {
    std::memmove(pages_, bytes.data(), paged_ = bytes.size());
    return;
  }
  std::string kept(bytes);
  clear();
  small_.swap(kept);
}

void ReceiveBuffer::clear() {
  std::string().swap(small_);
  if (pages_ == kept_pages.data()) {
    kept_pages_are_lent.clear();
  } else if (pages_ != nullptr) {
    ::munmap(pages_, room_);
  }
  pages_ = nullptr;
  paged_ = room_ = 0;
}

}  // namespace lagline
