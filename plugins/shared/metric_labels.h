#pragma once

#include <map>

#include "formats/config/section.h"
#include "pipeline/metrics/metrics.h"
#include "plugins/shared/text_template.h"

namespace lagline {

/// The <labels> of fluentd's Prometheus plugins: names, and templates of their values.
class MetricLabels {
 public:
  /// A label that is there already gets the new value. Throws Error.
  void add(const std::vector<Section>& sections, TextTemplate::Extras extras) {
    for (const Section& section : sections) {
      for (const Parameter& label : section.parameters) {
        if (label_name(label.key) != label.key || label.key == "le") {
          fail_at(label.key_at, "a label's name is letters, digits and _, starts with a letter, and is not le");
        }
        const bool is_path = label.value.starts_with("$.") || label.value.starts_with("$[");
        const std::string text = is_path ? fmt::format("${{{}}}", label.value) : label.value;
        located_at(label.value_at, [&] { templates_.insert_or_assign(label.key, TextTemplate(text, extras)); });
      }
    }
  }

  /// Reuses the room in `out`.
  void expand(const TextTemplate::Inputs& inputs, Labels& out) const {
    out.resize(templates_.size());
    auto label = out.begin();
    for (const auto& [name, value] : templates_) {
      label->first = name;
      label->second.clear();
      value.append((label++)->second, inputs);
    }
  }

 private:
  std::map<std::string, TextTemplate> templates_;
};

}  // namespace lagline
