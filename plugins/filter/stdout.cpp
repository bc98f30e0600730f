#include "pipeline/context/component_registry.h"
#include "pipeline/file_output/standard_output.h"
#include "pipeline/plugin/filter.h"
#include "pipeline/plugin/formatter.h"
#include "pipeline/storage/transaction.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct StdoutFilter final : Filter {
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<StdoutFilter>& s) {
    s.summary("Prints records on standard output, and passes them on unchanged.");
    s.from_fluentd();
    s.section("format", &StdoutFilter::formatter).defaults_to("stdout").help("How records are printed.");
    s.section("inject", &StdoutFilter::inject).help("Fields to add to what is printed.");
  }

  void configure(const Setup& setup) { out_ = setup.components().standard_output; }

  void apply(Batch& /*batch*/, Batch& /*rejected*/, Reporter& /*reporter*/) const override {}

  void observe(const Batch& batch, Transaction& transaction) const override {
    if (batch.records.empty()) return;
    std::string text;
    if (inject) {
      Batch copy(batch.tag);
      for (const Record& record : batch.records) copy.add(record);
      inject->apply(copy);
      formatter->format(copy, text);
    } else {
      formatter->format(batch, text);
    }
    out_->print(std::move(text), transaction);
  }

 private:
  StandardOutput* out_ = nullptr;
};

const Register<StdoutFilter> registered{"stdout"};

}  // namespace
}  // namespace lagline
