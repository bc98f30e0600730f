#include "pipeline/status/snapshot.h"
#include "plugins/input/dashboard/access.h"
#include "plugins/input/dashboard/api.h"
#include "plugins/input/dashboard/assets.h"
#include "plugins/shared/serving_source.h"

namespace lagline::dashboard {
namespace {

struct Dashboard final : ServingSource {
  Access access;

  static void describe(Schema<Dashboard>& s) {
    s.summary("Serves a read-only page of the verdicts, with a JSON API and a health route. See dashboard.md.");
    s.include(&Dashboard::access);
    describe_port(s, "24280");
  }

  void configure(const Setup& setup) {
    access.configure(setup);
    if (access.may_show_records()) setup.components().slow_records.turn_on();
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
    if (!is_admitted) return refusal(request);
    if (request.path == "/api/records") {
      const std::string_view why_not = access.why_no_records(request);
      if (!why_not.empty()) return {403, std::string(why_not) + '\n'};
    }
    if (std::optional<HttpResponse> figures = answer_api(request, *components_, clock_->now())) return *figures;
    return find_asset(request.path)
        .value_or(HttpResponse{404, "There are /, /health, and /api/status, groups, history and records.\n"});
  }

  static HttpResponse refusal(const HttpRequest& request) {
    HttpResponse response{401, "This needs the dashboard's password.\n"};
    // The page asks every second, and the browser would open its prompt each time.
    if (request.header("X-Requested-With") != "lagline")
      response.headers = {{"WWW-Authenticate", R"(Basic realm="lagline", charset="UTF-8")"}};
    return response;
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
