#include "pipeline/status/snapshot.h"
#include "plugins/input/dashboard/access.h"
#include "plugins/shared/serving_source.h"

namespace lagline::dashboard {
namespace {

using namespace std::string_view_literals;

struct Asset {
  std::string_view path;
  std::string_view content_type;
  std::string_view text;
};

// The build writes each file out as a string literal.
constexpr std::array<Asset, 4> kAssets{{
    {
        "/",
        "text/html; charset=utf-8",
#include "embedded/page.html.inc"
    },
    {
        "/page.css",
        "text/css; charset=utf-8",
#include "embedded/page.css.inc"
    },
    {
        "/page.js",
        "text/javascript; charset=utf-8",
#include "embedded/page.js.inc"
    },
    {
        "/chart.js",
        "text/javascript; charset=utf-8",
#include "embedded/chart.min.js.inc"
    },
}};

struct Dashboard final : ServingSource {
  Access access;

  static void describe(Schema<Dashboard>& s) {
    s.summary("Serves a read-only page of the verdicts, with a JSON API and a health route. See dashboard.md.");
    s.include(&Dashboard::access);
    describe_port(s, "24280");
  }

  void configure(const Setup& setup) {
    access.configure(setup);
    components_ = &setup.components();
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
    configure_port(setup);
  }

  void start(Emitter& /*emitter*/) override {
    const auto handler = [this](const HttpRequest& request) {
      HttpResponse response = answer(request);
      response.headers.insert(response.headers.end(),
                              {{"Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"},
                               {"X-Content-Type-Options", "nosniff"},
                               {"Cache-Control", "no-store"}});
      return response;
    };
    const std::string endpoint = listen(access.bind, handler);
    reporter_->log(LogLevel::Info, "the dashboard is at http://{}/", endpoint);
  }

 private:
  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const {
    if (!access.knows_host(request.header("Host"))) {
      return {403, "The Host header names no host of this dashboard. If it should, add it to allowed_hosts.\n"};
    }
    if (request.method != "GET" && request.method != "HEAD") {
      return {.status = 405, .body = "Use GET\n", .headers = {{"Allow", "GET, HEAD"}}};
    }
    const bool is_admitted = access.admits(request.header("Authorization"));
    if (request.path == "/health") return health(is_admitted);
    if (!is_admitted) {
      return {.status = 401,
              .body = "This needs the dashboard's password.\n",
              .headers = {{"WWW-Authenticate", R"(Basic realm="lagline", charset="UTF-8")"}}};
    }
    if (request.path == "/api/status")
      return {200, status_json(*components_, clock_->now()) + '\n', "application/json"};
    const auto* const asset = std::ranges::find(kAssets, request.path, &Asset::path);
    if (asset == kAssets.end()) return {404, "There are /, /api/status and /health.\n"};
    return {200, std::string(asset->text), std::string(asset->content_type)};
  }

  /// Probes have no password, so they get the answer without its reasons.
  [[nodiscard]] HttpResponse health(bool with_reasons) const {
    const std::vector<std::string> problems = health_problems(*components_, clock_->now());
    if (problems.empty()) return {200, "healthy\n"};
    HttpResponse response{503, "unhealthy\n"};
    for (const std::string& problem : problems) response.body += with_reasons ? problem + '\n' : "";
    return response;
  }

  const ComponentRegistry* components_ = nullptr;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<Dashboard> registered{"dashboard"};

}  // namespace
}  // namespace lagline::dashboard
