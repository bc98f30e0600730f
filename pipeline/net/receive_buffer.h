#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// The bytes of a message that is still arriving. A large one lies in pages of its own, so that growing never holds it
/// twice, and the system gets the memory back at once. Fresh pages cost more than decoding what is in them, so one
/// buffer at a time borrows some that the process keeps.
class ReceiveBuffer {
 public:
  ReceiveBuffer() = default;
  ReceiveBuffer(const ReceiveBuffer&) = delete;
  ReceiveBuffer& operator=(const ReceiveBuffer&) = delete;
  ~ReceiveBuffer() { clear(); }

  void append(std::string_view bytes);
  /// Frees all room that `bytes` do not need. They may lie in this buffer.
  void assign(std::string_view bytes);
  void clear();

  [[nodiscard]] std::string_view view() const { return pages_ != nullptr ? std::string_view(pages_, paged_) : small_; }
  [[nodiscard]] size_t size() const { return view().size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

 private:
  void reserve_pages(size_t bytes);
  void move_to(char* pages, size_t room);

  std::string small_;
  char* pages_ = nullptr;
  size_t paged_ = 0;
  size_t room_ = 0;
};

}  // namespace lagline
