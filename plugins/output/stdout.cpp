#include "pipeline/plugin/formatter.h"
#include "pipeline/plugin/output.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct Stdout final : Output {
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<Stdout>& s) {
    s.summary("Prints records on standard output. After a crash, the last ones may be printed again.");
    s.from_fluentd();
    s.section("format", &Stdout::formatter).defaults_to("stdout").help("How records are printed.");
    s.section("inject", &Stdout::inject).help("Fields to add to each record.");
  }

  void configure(const Setup& setup) { host_ = &setup.host(); }

  void write(Batch& batch, Transaction& transaction) const override {
    if (inject) inject->apply(batch);
    std::string text;
    formatter->format(batch, text);
    const size_t size = text.size();
    transaction.before_commit([this, text = std::move(text)] { host_->print(text); }, size);
  }

 private:
  const Host* host_ = nullptr;
};

const Register<Stdout> registered{"stdout"};

}  // namespace
}  // namespace lagline
