#pragma once

#include <map>
#include <span>
#include <string>

namespace lagline {

class BufferQueue;
class Store;

/// Gives each output its stored buffers, and logs those that change hands. Returns a sentence for each buffer whose
/// records no output will send, by its name. Unless the store is a snapshot, it saves the result and deletes empty,
/// unowned buffers.
std::map<std::string, std::string> assign_buffers(Store& store, std::span<BufferQueue* const> queues);

}  // namespace lagline
