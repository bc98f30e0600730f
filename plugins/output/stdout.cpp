#include "pipeline/buffer/buffered_output.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/file_output/standard_output.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct Stdout final : OptionallyBufferedOutput {
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<Stdout>& s) {
    s.summary("Prints records on standard output. After a crash, the last ones may be printed again.");
    s.from_fluentd();
    s.section("format", &Stdout::formatter).defaults_to("stdout").help("How records are printed.");
    s.section("inject", &Stdout::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    out_ = setup.components().standard_output;
    configure_buffer_if_given(setup, "", {.chunk_keys = {"tag"}, .chunk_limit_size = ByteSize{10 << 10}});
  }

  void deliver(Batch& batch, Transaction& transaction) const override {
    if (inject) inject->apply(batch);
    std::string text;
    formatter->format(batch, text);
    out_->print(std::move(text), transaction);
  }

  void send(Chunk& chunk) override {
    // Or a stop would move the whole buffer into the journal.
    if (!out_->is_empty()) fail("standard output is blocked");
    OptionallyBufferedOutput::send(chunk);
  }

 private:
  StandardOutput* out_ = nullptr;
};

const Register<Stdout> registered{"stdout"};

}  // namespace
}  // namespace lagline
