#include "pipeline/cli/arguments.h"

int main(int argc, char** argv) { return lagline::run_command_line(argc, argv); }
