#include "pipeline/buffer/buffered_output.h"

#include "formats/text.h"
#include "pipeline/buffer/buffer_flusher.h"

namespace lagline {

BufferedOutput::BufferedOutput() = default;
BufferedOutput::~BufferedOutput() = default;

void BufferedOutput::Sections::describe(Schema<Sections>& s) {
  s.option("slow_flush_log_threshold", &Sections::slow_flush_log_threshold)
      .defaults_to("20s")
      .help("A send of a chunk that takes longer is logged.");
  s.section("buffer", &Sections::buffer).help("How records wait, and when they are sent.");
  s.section("secondary", &Sections::secondary).help("An output for the chunks that this one cannot deliver.");
}

void BufferedOutput::configure_buffer(const Setup& setup, std::string_view destination,
                                      const BufferDefaults& defaults) {
  const Section& section = setup.section();
  if (section.name == "secondary") {
    if (has_buffer_section()) fail("a <secondary> can have no <buffer> or <secondary> of its own");
    return;
  }

  const Section absent{.name = "buffer", .at = section.at};
  const Setup nested = setup.nested(sections_.buffer ? *section.find_section("buffer") : absent);
  if (!sections_.buffer) lagline::configure(sections_.buffer.emplace(), nested);
  BufferOptions& options = *sections_.buffer;
  options.complete(defaults, sections_.secondary.has_value(), nested);
  use_chunk_keys(options.keys);
  const std::string path = options.path.value_or(defaults.fluentd_path);

  // As in fluentd, a path is what the records belong to, wherever in the config their output stands.
  const std::string place(trim(fmt::format("{} {} {}", setup.scope(), section.argument, destination)));
  const std::string& identity = path.empty() ? place : path;
  std::string name;
  try {
    name = setup.state_name(identity, "a buffer");
  } catch (const Error&) {
    // Outputs may share a destination, though not a buffer's own path.
    if (options.path) throw;
    name = setup.state_name(place, "a buffer");
  }
  const StateOwner owner{.name = BufferLog::folder_name(name),
                         .name_without_id = BufferLog::folder_name(setup.state_name_without_id(identity)),
                         .type = setup.reporter().type(),
                         .scope = setup.scope(),
                         .pattern = section.argument,
                         .target = std::string(destination)};
  const BufferFlusher::Settings settings{options, *this, add_secondary(setup), sections_.slow_flush_log_threshold,
                                         defaults.is_local};
  queue_ = std::make_unique<BufferQueue>(options, owner, setup, [this] { flusher_->wake(); });
  queue_->fluentd_path = path;
  flusher_ = std::make_unique<BufferFlusher>(*queue_, settings, setup);
}

const OutputHandle* BufferedOutput::add_secondary(const Setup& setup) {
  if (!sections_.secondary) return nullptr;
  const size_t errors_before = setup.error_count();
  const OutputHandle& handle = setup.add_output(*sections_.secondary);
  if (setup.error_count() > errors_before) return nullptr;
  if (BufferedOutput* buffered = handle.output().as_buffered()) {
    located_at(sections_.secondary->at, [&] { buffered->use_chunk_keys(sections_.buffer->keys); });
  }
  return &handle;
}

void BufferedOutput::open(Store& store) {
  if (queue_) queue_->open(store);
}

void BufferedOutput::write(Batch& batch, Transaction& transaction) const { queue_->write(batch, transaction); }

bool BufferedOutput::offer(Batch& batch, Transaction& transaction) const {
  return queue_ ? queue_->offer(batch, transaction) : Output::offer(batch, transaction);
}

void BufferedOutput::find_queues(const std::string& /*tag*/, std::vector<BoundedQueue*>& queues) const {
  if (queue_) queue_->find_queues(queues);
}

void BufferedOutput::for_each_encoded(Chunk& chunk, const std::function<void(std::string_view)>& take) const {
  constexpr size_t kWorthwhilePart = 256 << 10;
  std::string part;
  chunk.for_each_batch([&](Batch& batch) {
    encode(batch, part);
    if (part.size() < kWorthwhilePart) return;
    take(part);
    part.clear();
  });
  if (!part.empty()) take(part);
}

std::string BufferedOutput::encoded(Chunk& chunk) const {
  std::string bytes;
  bytes.reserve(chunk.weight() + chunk.weight() / 8);
  chunk.for_each_batch([&](Batch& batch) { encode(batch, bytes); });
  return bytes;
}

void OptionallyBufferedOutput::configure_buffer_if_given(const Setup& setup, std::string_view destination,
                                                         BufferDefaults defaults) {
  defaults.is_local = true;
  if (has_buffer_section()) configure_buffer(setup, destination, defaults);
}

void OptionallyBufferedOutput::write(Batch& batch, Transaction& transaction) const {
  if (counts_its_deliveries()) return BufferedOutput::write(batch, transaction);
  deliver(batch, transaction);
}

void OptionallyBufferedOutput::send(Chunk& chunk) {
  chunk.for_each_batch([&](Batch& batch) { deliver(batch, chunk.transaction); });
}

}  // namespace lagline
