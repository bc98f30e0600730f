#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/os/command.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

/// A new file that only this user can read, and that goes with this object.
class ScratchFile {
 public:
  ScratchFile() {
    const char* folder = std::getenv("TMPDIR");
    path_ = fmt::format("{}/lagline-exec-XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
    file_ = Descriptor(::mkostemp(path_.data(), O_CLOEXEC));
    if (!file_) fail_with_errno("create", path_);
  }
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() { ::unlink(path_.c_str()); }

  void write(std::string_view bytes) const { write_all(file_.get(), bytes, path_); }
  [[nodiscard]] std::string path_for_shell() const { return "'" + join(split(path_, '\''), R"('\'')") + "'"; }

 private:
  std::string path_;
  Descriptor file_;
};

struct ExecOutput final : BufferedOutput {
  std::string command;
  Duration timeout{};
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<ExecOutput>& s) {
    s.summary("Runs a command for each chunk. Unless it ends with status 0, the chunk is tried again.");
    s.from_fluentd();
    s.option("command", &ExecOutput::command).required().help("A line for /bin/sh. A file's path is added at its end.");
    s.option("command_timeout", &ExecOutput::timeout)
        .defaults_to("270")
        .at_least("1ms")
        .at_most("365d")
        .help("A run that takes longer is killed.");
    s.section("format", &ExecOutput::formatter).defaults_to("tsv").help("How records are written to the file.");
    s.section("inject", &ExecOutput::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    if (trim(command).empty()) fail_at(setup.where("command"), "command: it cannot be empty");
    // The command itself may hold a password.
    configure_buffer(setup, "a command");
  }

  void encode(Batch& batch, std::string& out) const override {
    if (inject) inject->apply(batch);
    formatter->format(batch, out);
  }

  void send(Chunk& chunk) override {
    const ScratchFile file;
    for_each_encoded(chunk, [&](std::string_view part) { file.write(part); });
    run_command(fmt::format("exec >/dev/null; {} {}", trim(command), file.path_for_shell()), timeout,
                [&] { return chunk.is_cancelled(); });
  }
};

const Register<ExecOutput> registered{"exec"};

}  // namespace
}  // namespace lagline
