#include "pipeline/stream/catalog.h"

namespace lagline {

Catalog::Catalog(Store& store, const Clock& clock, const std::vector<Stream*>& configured, bool with_quotas)
    : store_(store), clock_(clock), with_quotas_(with_quotas) {
  for (Stream* stream : configured) {
    if (auto* embedded = dynamic_cast<EmbeddedStream*>(stream)) {
      streams_[stream->name()] = embedded;
    } else {
      remote_.insert(stream->name());
    }
  }
  for (const std::string& name : EmbeddedStream::made_by_clients(store)) {
    if (!streams_.contains(name)) create(name, std::nullopt);
  }
}

void Catalog::create(const std::string& name, std::optional<uint32_t> shards) {
  auto made = std::make_unique<Made>(name, clock_);
  made->stream.define({name, shards, {std::chrono::hours(24)}, with_quotas_, false}, clock_, made->reporter);
  made->stream.open(store_);
  streams_[name] = &made->stream;
  made_[name] = std::move(made);
}

void Catalog::erase(const std::string& name) {
  streams_.at(name)->erase(store_);
  streams_.erase(name);
  made_.erase(name);
}

}  // namespace lagline
