#include "plugins/input/dashboard/assets.h"

#include <algorithm>
#include <array>

namespace lagline::dashboard {
namespace {

using namespace std::string_view_literals;

struct Asset {
  std::string_view path;
  std::string_view text;
};

// The build writes each file out as a string literal.
constexpr std::array kAssets{
#include "embedded/page.inc"
};

}  // namespace

std::optional<HttpResponse> find_asset(std::string_view path) {
  const auto* const asset = std::ranges::find(kAssets, path == "/" ? "/index.html" : path, &Asset::path);
  if (asset == kAssets.end()) return std::nullopt;
  const std::string type = path.ends_with(".js") ? "javascript" : path.ends_with(".css") ? "css" : "html";
  return HttpResponse{200, std::string(asset->text), "text/" + type + "; charset=utf-8"};
}

}  // namespace lagline::dashboard
