#pragma once

#include "formats/config/parser.h"
#include "formats/text_cursor.h"

namespace lagline {

using Literal = ConfigEnvironment::Evaluated;

/// Reads '...' or "...", whichever the cursor is at.
Literal read_quoted(TextCursor& in, ConfigEnvironment& environment);

/// Reads all that is left as though it stood in double quotes.
Literal read_template(TextCursor& in, ConfigEnvironment& environment);

/// Reads a parameter's value in the form that its first character selects: quoted, JSON or plain.
Literal read_value(TextCursor& in, ConfigEnvironment& environment);

}  // namespace lagline
