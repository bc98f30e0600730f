#include <random>

#include "formats/compressor.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/output/s3/index_finder.h"
#include "plugins/output/s3/object_settings.h"
#include "plugins/output/s3/upload.h"
#include "plugins/shared/inject.h"

namespace lagline::s3 {
namespace {

struct Storage {
  std::string_view name;
  std::string_view extension;
  std::string_view content_type;
  std::unique_ptr<Compressor> (*make_compressor)() = nullptr;
};

constexpr auto kStorages = std::to_array<Storage>({
    {"gzip", "gz", "application/x-gzip", &Compressor::gzip},
    {"gzip_command", "gz", "application/x-gzip", &Compressor::gzip},
    {"zstd", "zst", "application/x-zst", &Compressor::zstd},
    {"json", "json", "application/json"},
    {"text", "txt", "text/plain"},
    {"txt", "txt", "text/plain"},
});

struct S3Output final : BufferedOutput {
  Bucket bucket;
  KeyFormat keys;
  ObjectSettings settings;
  std::string store_as;
  bool conditional_writes = true;
  bool auto_create_bucket = true;
  bool check_bucket = true;
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<S3Output>& s) {
    using Self = S3Output;
    s.summary("Stores each chunk once, as an object in S3. By default a day's records leave at 00:10 on the next.");
    s.from_fluentd();
    s.include(&Self::bucket);
    s.include(&Self::keys);
    std::vector<std::string_view> storages;
    for (const Storage& each : kStorages) storages.push_back(each.name);
    s.option("store_as", &Self::store_as)
        .one_of(storages)
        .defaults_to("gzip")
        .help("The compression, extension and Content-Type. Only <format> changes the text.");
    s.option("conditional_writes", &Self::conditional_writes)
        .defaults_to("true")
        .help("False for a store that refuses If-None-Match. Two hosts can then overwrite each other.");
    s.option("auto_create_bucket", &Self::auto_create_bucket).defaults_to("true").help("Create a missing bucket.");
    s.option("check_bucket", &Self::check_bucket).defaults_to("true").help("If false, no bucket is created either.");
    s.include(&Self::settings);
    s.section("format", &Self::formatter).defaults_to("out_file").help("How records are written.");
    s.section("inject", &Self::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
    storage_ = *std::ranges::find(kStorages, store_as, &Storage::name);
    bucket.configure(setup);
    keys.configure(setup, storage_.extension);
    settings.configure(setup, bucket.endpoint().scheme == "https");
    configure_buffer(setup, fmt::format("{} {}/{}", bucket.endpoint().host, bucket.name(), keys.path()),
                     {.chunk_keys = {"time"}, .timekey = std::chrono::hours(24)});
  }

  void use_chunk_keys(const ChunkKeys& chunk_keys) override {
    keys.use_chunk_keys(chunk_keys);
    settings.use_chunk_keys(chunk_keys);
  }

  void encode(Batch& batch, std::string& out) const override {
    if (inject) inject->apply(batch);
    formatter->format(batch, out);
  }

  void send(Chunk& chunk) override {
    try {
      store(chunk);
    } catch (const aws::ServiceError& error) {
      // A policy may allow other chunks' keys.
      if (error.name == "AccessDenied") throw Postponed(error.what());
      if (error.name != "NoSuchBucket" || !auto_create_bucket || !check_bucket) throw;
      try {
        bucket.create([&] { return chunk.is_cancelled(); });
      } catch (const aws::ServiceError& refusal) {
        throw Refused(
            fmt::format("the bucket {} is missing, and cannot be created: {}", bucket.name(), refusal.what()));
      }
      reporter_->log(LogLevel::Info, "created the bucket {}", bucket.name());
      store(chunk);
    }
  }

 private:
  void store(Chunk& chunk) {
    constexpr int kMostKeysTried = 16;
    Upload upload(bucket, object_for(chunk), chunk, *reporter_);
    if (upload.resume()) return;
    const KeyFormat::Pattern pattern = keys.pattern_for(chunk, clock_->now());
    const bool asks = keys.checks_objects() && !keys.is_unique();
    const auto is_taken = [&](uint64_t index) { return asks && upload.is_taken(keys.key(pattern, index)); };
    for (int lost = 0; lost < kMostKeysTried; ++lost) {
      const uint64_t index = keys.overwrites() ? 0 : indexes_.take(pattern, indexes_to_skip(lost), is_taken);
      if (upload.store_as(keys.key(pattern, index))) return;
    }
    throw Refused(fmt::format("S3 answers PreconditionFailed for {} keys in a row", kMostKeysTried));
  }

  /// Hosts that flush at the same moment all want the same index. Those that lose it spread out, as each loss costs an
  /// upload.
  static uint64_t indexes_to_skip(int keys_lost) {
    return keys_lost < 2 ? 0 : std::random_device()() % (uint64_t{1} << (2 * keys_lost - 2));
  }

  [[nodiscard]] Upload::Object object_for(Chunk& chunk) const {
    Upload::Object object{.content = [this, &chunk](const auto& write) { write_content(chunk, write); },
                          .headers = settings.headers_for(chunk),
                          .customer_key_headers = settings.customer_key_headers(),
                          .naming = keys.text() + store_as,
                          .has_unique_key = keys.is_unique(),
                          .needs_free_key = conditional_writes && !keys.overwrites()};
    object.headers.emplace_back("Content-Type", storage_.content_type);
    return object;
  }

  void write_content(Chunk& chunk, const std::function<void(std::string_view)>& write) const {
    const std::unique_ptr<Compressor> compressor = storage_.make_compressor ? storage_.make_compressor() : nullptr;
    std::string compressed;
    for_each_encoded(chunk, [&](std::string_view text) {
      if (chunk.is_cancelled()) fail("the object was not finished when lagline had to stop");
      if (!compressor) return write(text);
      compressor->add(compressed, text);
      write(std::exchange(compressed, {}));
    });
    if (!compressor) return;
    compressor->finish(compressed);
    write(compressed);
  }

  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  Storage storage_;
  IndexFinder indexes_;
};

const Register<S3Output> registered{"s3"};

}  // namespace
}  // namespace lagline::s3
