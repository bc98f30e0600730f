#include "formats/xml.h"

#include <expat.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>
#include <optional>

namespace lagline {

XmlLeaves::XmlLeaves(std::string_view document) {
  struct Reading {
    XmlLeaves& into;
    std::optional<std::string> text;  // nothing after an element's end, so that its parent is no leaf
  };
  Reading reading{*this};
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XML_SetUserData(parser.get(), &reading);
  XML_SetStartElementHandler(parser.get(),
                             [](void* self, const char*, const char**) { static_cast<Reading*>(self)->text = ""; });
  XML_SetCharacterDataHandler(parser.get(), [](void* self, const char* bytes, int size) {
    if (auto& text = static_cast<Reading*>(self)->text) text->append(bytes, size);
  });
  XML_SetEndElementHandler(parser.get(), [](void* self, const char* name) {
    auto& state = *static_cast<Reading*>(self);
    if (state.text) state.into.leaves_.emplace_back(name, std::move(*state.text));
    state.text.reset();
  });
  XML_Parse(parser.get(), document.data(), static_cast<int>(std::min<size_t>(document.size(), INT_MAX)), 1);
}

std::string XmlLeaves::first(std::string_view name) const {
  const auto found = std::ranges::find_if(leaves_, [&](const auto& leaf) { return leaf.first == name; });
  return found != leaves_.end() ? found->second : "";
}

}  // namespace lagline
