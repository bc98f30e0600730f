// The outputs that are made of other outputs.

#include <atomic>

#include "formats/text.h"
#include "pipeline/plugin/output.h"

namespace lagline {
namespace {

/// To its output, a <store> is the <match> that it stands in.
const OutputHandle& add_store(Section store, const Setup& setup) {
  store.name = "match";
  store.argument = setup.section().argument;
  return setup.add_output(store);
}

struct Copy final : Output {
  std::vector<Section> sections;
  std::optional<std::string> copy_mode;
  std::optional<bool> deep_copy;

  static void describe(Schema<Copy>& s) {
    s.summary("Hands each record to several outputs, within one commit.");
    s.from_fluentd();
    s.option("copy_mode", &Copy::copy_mode)
        .one_of({"no_copy", "shallow", "deep", "marshal"})
        .help("They come to the same: no store sees what another changes.");
    s.option("deep_copy", &Copy::deep_copy).help("Likewise.");
    s.section("store", &Copy::sections)
        .required()
        .help(
            "An output. A full buffer holds up all of them, unless it is in <store ignore_error>: its records are then "
            "dropped and counted. <store ignore_if_prev_success> gets only what the store before it did not take.");
  }

  void configure(const Setup& setup) {
    for (const Section& section : sections) {
      Branch& store = stores_.emplace_back(Branch{&add_store(section, setup)});
      for (const std::string_view word : split(section.argument, ' ')) {
        constexpr std::array<std::string_view, 2> kWords{"ignore_error", "ignore_if_prev_success"};
        store.may_refuse |= word == kWords[0];
        store.is_fallback |= word == kWords[1];
        if (word.empty() || word == kWords[0] || word == kWords[1]) continue;
        setup.add_error(
            {section.at, fmt::format("<store> does not take {}{}", printable(word), suggestion(word, kWords))});
      }
    }
    if (stores_.front().is_fallback) fail_at(sections.front().at, "the first <store> has none before it to succeed");
  }

  [[nodiscard]] bool is_destination() const override { return false; }

  void write(Batch& batch, Transaction& transaction) const override {
    bool was_taken = false;
    for (const Branch& store : stores_) {
      if (store.is_fallback && was_taken) continue;
      // Containers are never changed in place, so fields of its own are all that a store needs.
      Batch copy(batch.tag);
      copy.records.reserve(batch.records.size());
      for (const Record& record : batch.records) copy.add(record);
      if (store.may_refuse) {
        was_taken = store.handle->offer(copy, transaction);
      } else {
        store.handle->write(copy, transaction);
        was_taken = true;
      }
    }
  }

  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override {
    for (const Branch& store : stores_) {
      if (!store.may_refuse && !store.is_fallback) store.handle->output().find_queues(tag, queues);
    }
  }

 private:
  struct Branch {
    const OutputHandle* handle;
    bool may_refuse = false;
    bool is_fallback = false;
  };

  std::vector<Branch> stores_;
};

struct RoundRobin final : Output {
  std::vector<Section> sections;

  static void describe(Schema<RoundRobin>& s) {
    s.summary("Hands each batch to one of several outputs, in turn.");
    s.from_fluentd();
    s.section("store", &RoundRobin::sections).required().help("An output, with a `weight` of turns: 1 by default.");
  }

  void configure(const Setup& setup) {
    constexpr int64_t kHeaviest = 10'000;
    std::multimap<double, const OutputHandle*> spread;
    for (Section section : sections) {
      const Parameter* written = section.find("weight");
      const int64_t weight = written != nullptr ? parse_integer(written->value).value_or(-1) : 1;
      if (weight < 0 || weight > kHeaviest) fail_at(written->value_at, "weight: it must be from 0 to {}", kHeaviest);
      std::erase_if(section.parameters, [](const Parameter& each) { return each.key == "weight"; });
      const OutputHandle* handle = &add_store(section, setup);
      for (int64_t i = 0; i < weight; ++i) spread.emplace(static_cast<double>(i) / static_cast<double>(weight), handle);
    }
    if (spread.empty()) fail("every <store> has the weight 0");
    for (const auto& turn : spread) turns_.push_back(turn.second);
  }

  [[nodiscard]] bool is_destination() const override { return false; }

  void write(Batch& batch, Transaction& transaction) const override {
    turns_[next_turn_++ % turns_.size()]->write(batch, transaction);
  }

  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override {
    turns_[next_turn_ % turns_.size()]->output().find_queues(tag, queues);
  }

 private:
  std::vector<const OutputHandle*> turns_;
  mutable std::atomic<size_t> next_turn_ = 0;
};

const Register<Copy> copy_registered{"copy"};
const Register<RoundRobin> round_robin_registered{"roundrobin"};

}  // namespace
}  // namespace lagline
