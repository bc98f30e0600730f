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

class Buffer;

class BufferedOutput : public Output {
 public:
  BufferedOutput();
  ~BufferedOutput() override;

  /// An override must call this one.
  void open(Store& store) override;
  void write(Batch& batch, Transaction& transaction) const override;
  bool offer(Batch& batch, Transaction& transaction) const override;
  [[nodiscard]] bool counts_its_deliveries() const override { return buffer_ != nullptr; }

  /// Appends the bytes that stand for these records. Any thread may call it, and several at once.
  virtual void encode(Batch& /*batch*/, std::string& /*out*/) const {}
  /// Returns once the chunk has safely arrived. Throws Error to have it tried again, or Unrecoverable. Up to
  /// flush_thread_count threads call it at once.
  virtual void send(Chunk& chunk) = 0;

  /// Periodic work, such as heartbeats; returns how long until it is next wanted, though it may be called sooner. One
  /// thread calls it, between its own sends and perhaps during others'. It must not throw.
  virtual Duration tend() { return Duration::max(); }
  /// Called after the last send.
  virtual void close() {}
  /// For an output whose peer limits a chunk's size: the size of these records as sent. Otherwise chunk_limit_size
  /// counts stored bytes, which are about as many as in MessagePack. Any thread may call it.
  [[nodiscard]] virtual std::optional<uint64_t> weigh(const Batch& /*batch*/) const { return std::nullopt; }

 protected:
  /// Declares <buffer> and <secondary>.
  template <class Derived>
  static void describe_buffer(Schema<Derived>& s) {
    s.template include<Sections>(&BufferedOutput::sections_);
  }

  /// Call it from configure(). Unless there is an @id, a `path` or a `fluentd_path`, the stored records belong to the
  /// output's type, its label, its match pattern and `destination`, which shows in the log and so must hold no secret.
  /// Within <secondary> it makes no buffer, and send() gets the primary's chunks. Throws Error.
  void configure_buffer(const Setup& setup, std::string_view destination, const BufferDefaults& defaults = {});
  /// Called once while the config loads, with the keys of the chunks that will come: the place to compile
  /// Placeholders. Throws Error.
  virtual void use_chunk_keys(const ChunkKeys& /*keys*/) {}

  [[nodiscard]] bool has_buffer_section() const { return sections_.buffer || sections_.secondary; }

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

  const Outlet* add_secondary(const Setup& setup);

  Sections sections_;
  std::unique_ptr<Buffer> buffer_;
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
