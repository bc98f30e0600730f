#include "pipeline/plugin/output.h"

namespace lagline {
namespace {

struct Relabel final : Output {
  Parameter label;

  static void describe(Schema<Relabel>& s) {
    s.summary("Sends records on, unchanged, to a label.");
    s.from_fluentd();
    s.option("@label", &Relabel::label).required().help("The <label> that takes them, or @ROOT for the top level.");
  }

  void configure(const Setup& setup) {
    routes_ = &setup.routes(&label);
    reporter_ = &setup.reporter();
  }

  [[nodiscard]] bool counts_its_deliveries() const override { return true; }

  [[nodiscard]] bool is_destination() const override { return false; }

  void write(Batch& batch, Transaction& transaction) const override {
    routes_->reroute(batch, transaction, *reporter_);
  }

  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override {
    routes_->find_queues(tag, queues);
  }

 private:
  const Routes* routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<Relabel> registered{"relabel"};

}  // namespace
}  // namespace lagline
