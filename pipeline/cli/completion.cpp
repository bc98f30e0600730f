#include "pipeline/cli/completion.h"

#include <fmt/format.h>

namespace lagline {
namespace {

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return out;
}

std::string in_double_quotes(std::string_view text) { return '"' + with_backslashes(text, "\\\"$") + '"'; }

std::string names_of_commands(const CommandSpec& program, std::string_view separator) {
  std::vector<std::string> names;
  for (const CommandSpec& command : program.commands) names.push_back(command.name);
  return fmt::format("{}", fmt::join(names, separator));
}

constexpr std::string_view kBashScript = R"bash(# bash completion for lagline
_lagline() {{
  local word=$2 previous=$3 command='' each flags='' offer=()
  # The shell splits --flag=value at the sign.
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  for each in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $each in {}) command=$each && break ;; esac
  done
  case $command in
{}  esac
  if [[ $flags && $word == -* ]]; then offer=(-W "$flags"); fi
  COMPREPLY=()
  ((${{#offer[@]}} > 0)) || return 0
  if [[ ${{offer[0]}} != -W ]]; then compopt -o filenames 2>/dev/null; fi
  mapfile -t COMPREPLY < <(compgen "${{offer[@]}}" -- "$word")
}}
complete -F _lagline lagline
)bash";

/// Arguments for compgen.
std::string bash_offer(const CommandSpec::Argument& argument) {
  if (!argument.choices.empty()) return fmt::format("-W '{}'", fmt::join(argument.choices, " "));
  return argument.names_file() ? "-f" : argument.names_folder() ? "-d" : "";
}

std::string bash_branch(std::string_view pattern, const CommandSpec& command, std::string_view otherwise) {
  std::string out = fmt::format("    {})\n      case $previous in\n", pattern);
  std::vector<std::string> flags;
  for (const CommandSpec::Argument& option : command.options) {
    flags.insert(flags.end(), option.flags.begin(), option.flags.end());
    if (option.value.empty()) continue;
    out += fmt::format("        {}) offer=({}) ;;\n", fmt::join(option.flags, "|"), bash_offer(option));
  }
  return out +
         fmt::format("        *) flags='{}' offer=({}) ;;\n      esac\n      ;;\n", fmt::join(flags, " "), otherwise);
}

constexpr std::string_view kZshScript = R"zsh(#compdef lagline
local curcontext=$curcontext state state_descr line
typeset -A opt_args
_arguments -C{} \
  "1:command:(({}))" \
  "*::argument:->command" && return
[[ $state == command ]] || return
case $words[1] in
{}esac
)zsh";

/// The ":message:action" of a specification for _arguments.
std::string zsh_value(const CommandSpec::Argument& argument) {
  std::string action = argument.names_file() ? "_files" : argument.names_folder() ? "_files -/" : " ";
  if (!argument.choices.empty()) action = fmt::format("({})", fmt::join(argument.choices, " "));
  return fmt::format(":{}:{}", with_backslashes(argument.value, ":"), action);
}

std::string zsh_arguments(const CommandSpec& command) {
  std::string out;
  const auto add = [&](const std::string& specification) { out += " \\\n  " + in_double_quotes(specification); };
  for (const CommandSpec::Argument& option : command.options) {
    const bool has_value = !option.value.empty();
    for (const std::string& flag : option.flags) {
      add(fmt::format("{}{}{}[{}]{}", option.repeats ? "*" : "", flag, has_value && flag.starts_with("--") ? "=" : "",
                      with_backslashes(option.help, "[]\\"), has_value ? zsh_value(option) : ""));
    }
  }
  for (const CommandSpec::Argument& argument : command.positionals)
    add((argument.repeats ? "*" : "") + zsh_value(argument));
  return out;
}

std::string fish_value(const CommandSpec::Argument& argument) {
  if (!argument.choices.empty()) return fmt::format(" -a '{}'", fmt::join(argument.choices, " "));
  return argument.names_file() ? " -F" : argument.names_folder() ? " -a '(__fish_complete_directories)'" : "";
}

std::string fish_lines(const CommandSpec& command, std::string_view condition) {
  const std::string start = fmt::format("complete -c lagline -n '{}'", condition);
  std::string out;
  for (const CommandSpec::Argument& option : command.options) {
    out += start;
    for (const std::string& flag : option.flags) {
      out += flag.starts_with("--") ? " -l " + flag.substr(2) : " -s " + flag.substr(1);
    }
    if (!option.value.empty()) out += (option.names_file() ? " -r" : " -x") + fish_value(option);
    out += fmt::format(" -d {}\n", in_double_quotes(option.help));
  }
  for (const CommandSpec::Argument& argument : command.positionals) {
    if (const std::string value = fish_value(argument); !value.empty()) out += fmt::format("{}{}\n", start, value);
  }
  return out;
}

}  // namespace

std::string bash_completion(const CommandSpec& program) {
  std::string branches = bash_branch("''", program, fmt::format("-W '{}'", names_of_commands(program, " ")));
  for (const CommandSpec& command : program.commands) {
    branches +=
        bash_branch(command.name, command, command.positionals.empty() ? "" : bash_offer(command.positionals[0]));
  }
  return fmt::format(kBashScript, names_of_commands(program, "|"), branches);
}

std::string zsh_completion(const CommandSpec& program) {
  std::vector<std::string> summaries;
  std::string branches;
  for (const CommandSpec& command : program.commands) {
    // zsh evaluates the list once more than the string that holds it.
    summaries.push_back(with_backslashes(command.name + "\\:" + in_double_quotes(command.summary), "\\\"$"));
    branches += fmt::format("{}) _arguments{} ;;\n", command.name, zsh_arguments(command));
  }
  return fmt::format(kZshScript, zsh_arguments(program), fmt::join(summaries, " "), branches);
}

std::string fish_completion(const CommandSpec& program) {
  const std::string before_command = "not __fish_seen_subcommand_from " + names_of_commands(program, " ");
  std::string out = "complete -c lagline -f\n" + fish_lines(program, before_command);
  for (const CommandSpec& command : program.commands) {
    out += fmt::format("complete -c lagline -n '{}' -a {} -d {}\n", before_command, command.name,
                       in_double_quotes(command.summary));
    out += fish_lines(command, "__fish_seen_subcommand_from " + command.name);
  }
  return out;
}

}  // namespace lagline
