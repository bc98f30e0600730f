#include "pipeline/cli/man_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lagline {
namespace {

constexpr std::string_view kManClosing = R"roff(.SH SIGNALS
.TP
.BR TERM ", " INT
Stop cleanly. Open windows are saved. A second signal ends the process at once.
.TP
.BR HUP ", " USR2
Read the config and its SQL again. If they are wrong, the old ones run on.
.TP
.B USR1
Send every buffer now, and reopen the log file.
.SH EXIT STATUS
0 when done, 1 for a bad config, SQL or data, and 2 for bad usage.
.SH ENVIRONMENT
.TP
.B FLUENT_CONF
The config, unless \fB\-c\fR names one.
.TP
.BR STATE_DIRECTORY ", " XDG_STATE_HOME
Where state is kept if the config has no \fBroot_dir\fR: in the first, else in a folder under the second.
.TP
.B LAGLINE_SERVICE_DIRECTORY
Where the commands look for the service's state, if not in \fI/var/lib/lagline\fR.
.TP
.B NOTIFY_SOCKET
Where the daemon says that it is ready, reloading or stopping, as in \fBsd_notify\fR(3).
.SH FILES
.TP
.I /etc/lagline/lagline.conf
The service's config.
.TP
.I /var/lib/lagline
The service's streams, buffers, positions and windows.
.SH SEE ALSO
The manual and the example configs are in \fIshare/doc/lagline\fR under the installation's prefix, such as \fI/usr\fR.
)roff";

std::string roff_text(std::string_view text) {
  // At the start of a line, these would begin a request.
  std::string out = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char letter : text) {
    out += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  }
  return out;
}

std::string roff_sentence(std::string_view text) { return roff_text(text) + (text.ends_with('.') ? "\n" : ".\n"); }

std::string roff_value(const CommandSpec::Argument& argument) {
  if (!argument.choices.empty()) return fmt::format("\\fB{}\\fR", fmt::join(argument.choices, "\\fR|\\fB"));
  return fmt::format("\\fI{}\\fR", roff_text(argument.value));
}

std::string roff_synopsis(std::string_view name, const CommandSpec& command) {
  std::string out = fmt::format("\\fB{}\\fR [\\fIOPTION\\fR]...", name);
  for (const CommandSpec::Argument& argument : command.positionals) {
    out += argument.is_required ? " " + roff_value(argument) : " [" + roff_value(argument) + "]";
    if (argument.repeats) out += "...";
  }
  return out + "\n.br\n";
}

std::string roff_entry(const CommandSpec::Argument& argument) {
  std::string term;
  for (const std::string& flag : argument.flags) {
    term += fmt::format("{}\\fB{}\\fR", term.empty() ? "" : ", ", roff_text(flag));
  }
  if (!argument.value.empty()) term += (term.empty() ? "" : " ") + roff_value(argument);
  return fmt::format(".TP\n{}\n{}", term, roff_sentence(argument.help));
}

}  // namespace

std::string man_page(const CommandSpec& program) {
  std::string out = ".TH LAGLINE 1 \"\" \"lagline " LAGLINE_VERSION "\"\n.nh\n.ad l\n";
  out += ".SH NAME\nlagline \\- collect logs, and find the hop that makes them late\n";
  out += ".SH SYNOPSIS\n" + roff_synopsis(program.name, program);
  for (const CommandSpec& command : program.commands) out += roff_synopsis(program.name + " " + command.name, command);
  out += ".SH DESCRIPTION\n" + roff_sentence(program.summary);
  out += "Without a command it runs the daemon, from a config in fluentd's syntax.\n.SH OPTIONS\n";

  std::string group = "Options";
  std::vector<CommandSpec::Argument> options = program.options;
  std::ranges::stable_sort(options, {}, [&](const CommandSpec::Argument& option) { return option.group != group; });
  for (const CommandSpec::Argument& option : options) {
    if (std::exchange(group, option.group) != option.group) out += fmt::format(".SS {}\n", roff_text(group));
    out += roff_entry(option);
  }

  out += ".SH COMMANDS\n";
  for (const CommandSpec& command : program.commands) {
    out += fmt::format(".SS {} {}\n{}", program.name, command.name, roff_sentence(command.summary));
    if (!command.footer.empty()) out += roff_sentence(command.footer);
    for (const CommandSpec::Argument& argument : command.positionals) out += roff_entry(argument);
    for (const CommandSpec::Argument& option : command.options) {
      if (option.flags.back() != "--help") out += roff_entry(option);
    }
  }
  return out.append(kManClosing);
}

}  // namespace lagline
