#pragma once

// An output with a <buffer> is its options, and how to encode and send:
//
//   struct Pigeon final : BufferedOutput {
//     static void describe(Schema<Pigeon>& s) { ...; describe_buffer(s); }
//     void configure(const Setup& setup) { configure_buffer(setup, loft, {.chunk_keys = {"tag"}}); }
//     void encode(Batch& batch, std::string& out) const override { ... }
//     void send(Chunk& chunk) override { fly(loft, chunk.tag(), encoded(chunk)); }
//   };

#include "pipeline/buffer/chunk.h"
#include "pipeline/buffer/options.h"
#include "pipeline/plugin/output.h"

namespace lagline {

class BufferFlusher;
class BufferQueue;

class BufferedOutput : public Output {
 public:
  BufferedOutput();
  ~BufferedOutput() override;

  /// An override must call this one.
  void open(Store& store) override;
  void write(Batch& batch, Transaction& transaction) const override;
  bool offer(Batch& batch, Transaction& transaction) const override;
  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override;
  [[nodiscard]] bool counts_its_deliveries() const override { return queue_ != nullptr; }
  BufferedOutput* as_buffered() final { return this; }

  /// Appends the bytes that stand for these records. Any thread may call it, and several at once.
  virtual void encode(Batch& /*batch*/, std::string& /*out*/) const {}
  /// Returns once the chunk has safely arrived. Throws Error to have it tried again, Postponed or
  /// Unrecoverable. Up to flush_thread_count threads call it at once.
  virtual void send(Chunk& chunk) = 0;

  /// Tells destinations apart, where placeholders make several. One that works says nothing about another.
  [[nodiscard]] virtual std::string destination_of(const ChunkKey& /*key*/) const { return {}; }

  /// Called after the last send.
  virtual void close() {}

 protected:
  /// Declares <buffer> and <secondary>.
  template <class Derived>
  static void describe_buffer(Schema<Derived>& s) {
    s.template include<Sections>(&BufferedOutput::sections_);
  }

  /// Call it from configure(). `destination` helps to recognise the output after a config edit. It starts with the
  /// host, if there is one, and shows in the log, so it must hold no secret.
  /// Within <secondary> it makes no buffer, and send() gets the primary's chunks. Throws Error.
  void configure_buffer(const Setup& setup, std::string_view destination, const BufferDefaults& defaults = {});
  /// Called once while the config loads, with the keys of the chunks that will come: the place to compile
  /// Placeholders. Throws Error.
  virtual void use_chunk_keys(const ChunkKeys& /*keys*/) {}

  [[nodiscard]] bool has_buffer_section() const { return sections_.buffer || sections_.secondary; }
  /// Its chunk_limit_size, which counts stored bytes. Within <secondary> there is none.
  [[nodiscard]] uint64_t chunk_limit() const {
    return sections_.buffer ? sections_.buffer->chunk_limit_size->bytes : UINT64_MAX;
  }

  /// Encodes the chunk part by part, so that it need not fit in memory.
  void for_each_encoded(Chunk& chunk, const std::function<void(std::string_view)>& take) const;
  [[nodiscard]] std::string encoded(Chunk& chunk) const;

 private:
  struct Sections {
    std::optional<BufferOptions> buffer;
    std::optional<Section> secondary;
    Duration slow_flush_log_threshold{};

    static void describe(Schema<Sections>& s);
  };

  const OutputHandle* add_secondary(const Setup& setup);

  Sections sections_;
  std::unique_ptr<BufferQueue> queue_;
  std::unique_ptr<BufferFlusher> flusher_;
};

/// An output that delivers within its source's transaction, unless it is given a <buffer>.
class OptionallyBufferedOutput : public BufferedOutput {
 public:
  void write(Batch& batch, Transaction& transaction) const override;
  void send(Chunk& chunk) override;

 protected:
  /// As Output::write().
  virtual void deliver(Batch& batch, Transaction& transaction) const = 0;

  void configure_buffer_if_given(const Setup& setup, std::string_view destination, BufferDefaults defaults = {});
};

}  // namespace lagline
