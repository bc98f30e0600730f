#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace lagline {

/// What a command takes, as the parser has it. The man page and the completions are written from this.
struct CommandSpec {
  struct Argument {
    std::vector<std::string> flags;  // such as -c and --config; none if it goes by position
    std::string value;               // such as FILE; empty for a switch
    std::vector<std::string> choices;
    std::string help;
    std::string group;
    bool is_required = false;
    bool repeats = false;

    [[nodiscard]] bool names_file() const { return value == "FILE" || value == "PATH"; }
    [[nodiscard]] bool names_folder() const { return value == "DIR"; }
  };

  std::string name;
  std::string summary;
  std::string footer;
  std::vector<Argument> options;
  std::vector<Argument> positionals;
  std::vector<CommandSpec> commands;
};

CommandSpec spec_of(const CLI::App& app);

}  // namespace lagline
