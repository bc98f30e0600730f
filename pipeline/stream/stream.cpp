#include "pipeline/stream/stream.h"

namespace lagline {

std::string shard_id(uint32_t shard) { return fmt::format("shardId-{:012}", shard); }

}  // namespace lagline
