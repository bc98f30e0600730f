#pragma once

// A stream's consumers are one journal entry, kinesis_consumers/STREAM: each one's name and its creation time in ms.

#include "pipeline/storage/store.h"

namespace lagline::kinesis_api {

/// A name that is registered for enhanced fan-out. It has no position: its clients keep their own.
struct StreamConsumer {
  std::string name;
  Instant created;
};

/// In the order of their names. Throws Error.
std::vector<StreamConsumer> load_consumers(const Store& store, std::string_view stream);
void put_consumers(std::string_view stream, std::span<const StreamConsumer> consumers, Transaction& transaction);

}  // namespace lagline::kinesis_api
