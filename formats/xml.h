#pragma once

#include <string>
#include <utility>
#include <vector>

namespace lagline {

/// The elements of an XML document that hold only text, in order. That is enough for replies whose names are unique.
class XmlLeaves {
 public:
  /// It keeps what comes before the first fault.
  explicit XmlLeaves(std::string_view document);

  /// The text of the first element of this name; empty if there is none.
  [[nodiscard]] std::string first(std::string_view name) const;

 private:
  std::vector<std::pair<std::string, std::string>> leaves_;
};

}  // namespace lagline
