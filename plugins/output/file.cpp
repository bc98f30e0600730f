// The outputs that write chunks to files: file, and secondary_file for the chunks that another could not deliver.

#include <filesystem>

#include "formats/gzip.h"
#include "formats/zstd.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/file_output/output_file.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

/// The options that both outputs have.
struct FileStyle {
  enum class Compression { Text, Gz, Gzip, Zstd };

  bool append = false;
  Compression compress = Compression::Text;
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<FileStyle>& s) {
    s.from_fluentd();
    s.option("append", &FileStyle::append)
        .defaults_to("false")
        .help("Add each chunk to one file, in place of giving it a numbered file of its own.");
    s.option("compress", &FileStyle::compress)
        .one_of({"text", "gz", "gzip", "zstd"})
        .defaults_to("text")
        .help("Whether files are compressed, and end in .gz or .zstd.");
    s.section("format", &FileStyle::formatter).defaults_to("out_file").help("How records are written.");
    s.section("inject", &FileStyle::inject).help("Fields to add to each record.");
  }
};

struct ChunkFiles : BufferedOutput {
  FileStyle style;

  void encode(Batch& batch, std::string& out) const override {
    if (style.inject) style.inject->apply(batch);
    style.formatter->format(batch, out);
  }

  /// Unless it appends, `mark` and a number go between the two parts of the name. Returns the path.
  std::string write_chunk(Chunk& chunk, const std::string& stem, char mark, std::string ending) const {
    const bool compresses = style.compress != FileStyle::Compression::Text;
    const bool is_zstd = style.compress == FileStyle::Compression::Zstd;
    if (compresses) ending += is_zstd ? ".zstd" : ".gz";
    const FileContent content = [&](const auto& write) {
      std::string compressed;
      for_each_encoded(chunk, [&](std::string_view part) {
        compressed.clear();
        if (compresses) (is_zstd ? append_zstd : append_gzip)(compressed, part);
        write(compresses ? compressed : part);
      });
    };
    if (!style.append) return write_numbered_file(stem + mark, ending, chunk.id(), content);
    append_to_file(stem + ending, content, !compresses && style.formatter->media_type() != Formatter::kMessagePack);
    return stem + ending;
  }
};

struct FileOutput final : ChunkFiles {
  Parameter path;
  bool add_path_suffix = true;
  std::string path_suffix;
  std::optional<std::string> time_slice_format;
  std::optional<Parameter> symlink_path;

  static void describe(Schema<FileOutput>& s) {
    s.summary("Writes files. Unless <buffer> says otherwise, it writes each day's records at 00:10 on the next.");
    s.option("path", &FileOutput::path)
        .required()
        .help("The start of each name, with placeholders. The time slot and a number go at its end, or at a *.");
    s.option("add_path_suffix", &FileOutput::add_path_suffix).defaults_to("true").help("Whether path_suffix is added.");
    s.option("path_suffix", &FileOutput::path_suffix).defaults_to(".log").help("The end of a name that has no *.");
    s.option("time_slice_format", &FileOutput::time_slice_format)
        .help("How the time slot is written. By default %Y%m%d, and as much more as timekey needs.");
    s.option("symlink_path", &FileOutput::symlink_path).help("A link to the file last written, with placeholders.");
    s.include<FileStyle>(&ChunkFiles::style);
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    if (path.value.empty()) fail_at(path.value_at, "path: it cannot be empty");
    reporter_ = &setup.reporter();
    configure_buffer(setup, path.value,
                     {.chunk_keys = {"time"}, .timekey = 24h, .fluentd_path = path.value, .is_local = true});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    const auto compile = [&](std::string text) {
      return Placeholders({.value = std::move(text), .value_at = path.value_at}, keys, Placeholders::Context::Path);
    };
    const std::string slot = keys.timekey ? time_slice_format.value_or(time_slot_format(*keys.timekey)) : "";
    if (const size_t star = path.value.find('*'); star != std::string::npos) {
      if (!keys.timekey) fail_at(path.value_at, "a * in path needs time among the chunk keys, as in <buffer time>");
      stem_ = compile(path.value.substr(0, star) + slot);
      ending_ = compile(path.value.substr(star + 1));
    } else {
      stem_ = compile(!keys.timekey || has_time(path.value) ? path.value : path.value + "." + slot);
      ending_ = compile(add_path_suffix ? path_suffix : "");
    }
    if (symlink_path) link_ = Placeholders(*symlink_path, keys, Placeholders::Context::Path);
  }

  void send(Chunk& chunk) override {
    const auto fill = [&](const Placeholders& text) { return text.fill(chunk.key(), chunk.id()); };
    std::string written;
    try {
      written = write_chunk(chunk, fill(stem_), '_', fill(ending_));
    } catch (const PathClash& clash) {
      if (are_values_to_blame(chunk)) throw Unrecoverable(clash.cause());
      throw;
    }
    try {
      if (symlink_path) point_link(fill(link_), written);
    } catch (const Error& error) {
      // The records are safe, and another try would write them again.
      reporter_->count_event("symlink_failed", 1, [&] { return error.cause(); });
    }
  }

 private:
  /// True if the path is sound as far as the config alone decides it, so that other chunks may well be written.
  [[nodiscard]] bool are_values_to_blame(const Chunk& chunk) const {
    std::optional<std::string> fixed = stem_.before_values(chunk.key(), chunk.id());
    if (!fixed && ending_.before_values(chunk.key(), chunk.id())) fixed = stem_.fill(chunk.key(), chunk.id());
    std::error_code unreadable;
    return fixed && std::filesystem::is_directory(fixed->substr(0, fixed->rfind('/') + 1) + ".", unreadable);
  }

  static bool has_time(std::string_view text) {
    const auto is_time = [](const TimeDirective& directive) { return directive.letter != 0; };
    return std::ranges::any_of(split_time_format(text), is_time);
  }

  Placeholders stem_;
  Placeholders ending_;
  Placeholders link_;
  Reporter* reporter_ = nullptr;
};

struct SecondaryFile final : ChunkFiles {
  Parameter directory;
  std::string basename;

  static void describe(Schema<SecondaryFile>& s) {
    s.summary("Within <secondary>, writes the chunks that could not be delivered to DIRECTORY/BASENAME.N.");
    s.option("directory", &SecondaryFile::directory).required().help("The folder, with placeholders.");
    s.option("basename", &SecondaryFile::basename).defaults_to("dump.bin").help("The name, with placeholders.");
    s.include<FileStyle>(&ChunkFiles::style);
  }

  void configure(const Setup& setup) const {
    if (setup.section().name != "secondary") fail("secondary_file works only within <secondary>; use file here");
    if (directory.value.empty()) fail_at(directory.value_at, "directory: it cannot be empty");
    if (basename.find('/') != std::string::npos) fail_at(setup.where("basename"), "basename: it cannot hold a /");
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    const Parameter path{.value = directory.value + "/" + basename, .value_at = directory.value_at};
    path_ = Placeholders(path, keys, Placeholders::Context::Path);
  }

  void send(Chunk& chunk) override { write_chunk(chunk, path_.fill(chunk.key(), chunk.id()), '.', ""); }

 private:
  Placeholders path_;
};

const Register<FileOutput> file_registered{"file"};
const Register<SecondaryFile> secondary_file_registered{"secondary_file"};

}  // namespace
}  // namespace lagline
