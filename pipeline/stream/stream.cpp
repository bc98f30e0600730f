#include "pipeline/stream/stream.h"

#include "formats/block_reader.h"
#include "pipeline/stream/broadcast.h"

namespace lagline {

Value StreamRecord::whole_data() const {
  const Value* whole = block != nullptr ? block->find(index) : nullptr;
  return whole != nullptr && whole->is_object() ? *whole : data;
}

std::unique_ptr<Broadcast> Stream::open_broadcast(const ReadRequest& /*request*/) { return nullptr; }

}  // namespace lagline
