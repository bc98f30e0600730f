#include "pipeline/stream/catalog.h"

#include "formats/units.h"
#include "pipeline/stream/consumer.h"

namespace lagline {

Catalog::Catalog(Store& store, const Clock& clock, const std::vector<std::unique_ptr<Stream>>& configured)
    : store_(store), clock_(clock) {
  for (const std::unique_ptr<Stream>& stream : configured) {
    if (auto* embedded = dynamic_cast<EmbeddedStream*>(stream.get())) {
      streams_[stream->name()] = embedded;
    } else {
      remote_.insert(stream->name());
    }
  }
  for (const auto& [name, end] : store.unopened_logs("streams/")) {
    if (!EmbeddedStream::is_valid_name(name)) continue;
    create(name, std::nullopt);
    OwnedStream& made = *owned_.at(name);
    const std::optional<LogPosition> read = made.stream.has_left_config() ? read_up_to(name) : std::nullopt;
    if (read) made.unread_from = made.stream.log().consumers().add(read->offset);
  }
}

std::optional<LogPosition> Catalog::read_up_to(const std::string& name) const {
  const std::string prefix = Consumer::key_prefix(name);
  std::optional<LogPosition> slowest;
  for (const auto& [consumer, entry] : store_.get_all(prefix)) {
    const LogPosition position = EmbeddedStream::decode_position(ByteReader(entry).text());
    if (was_owned_in_last_run(store_, prefix, consumer) && (!slowest || position.index < slowest->index)) {
      slowest = position;
    }
  }
  return slowest;
}

std::vector<Catalog::Unconfigured> Catalog::describe_unconfigured() const {
  std::vector<Unconfigured> found;
  for (const auto& [name, stream] : streams_) {
    if (!stream->has_left_config() || stream->log().segments().empty()) continue;
    const LogPosition end = stream->log().end().position;
    const uint64_t first = LogReader::seek(stream->log(), Instant::min()).index;
    if (first >= end.index) continue;
    const uint64_t unread = end.index - std::clamp(read_up_to(name).value_or(end).index, first, end.index);
    const std::string fate =
        unread == 0 ? fmt::format("The {} records that it held then expire after {}.", end.index - first,
                                  describe_duration(stream->log().retention()))
                    : fmt::format(
                          "It keeps {} records that its consumers had not read. Put the stream and its consumers back "
                          "to read them. To give them up, delete {} and reload.",
                          unread, stream->log().folder());
    found.push_back({fmt::format("The embedded stream {} is no longer in the config. {}", name, fate), unread > 0});
  }
  return found;
}

void Catalog::create(const std::string& name, std::optional<uint32_t> shards) {
  auto made = std::make_unique<OwnedStream>(name, clock_);
  made->stream.define({name, shards, {std::chrono::hours(24)}, false, false}, clock_, made->reporter);
  made->stream.open(store_);
  streams_[name] = &made->stream;
  owned_[name] = std::move(made);
}

void Catalog::erase(const std::string& name) {
  streams_.at(name)->erase(store_);
  streams_.erase(name);
  owned_.erase(name);
}

}  // namespace lagline
