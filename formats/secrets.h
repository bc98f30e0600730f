#pragma once

// Hides secrets when a config is shown. It judges by appearance, because a secret in a misspelt option is still secret.

#include <string>
#include <string_view>

namespace lagline {

constexpr std::string_view kSecretMask = "xxxxxx";

/// Whether an option or a header of this name may hold a secret.
bool names_a_secret(std::string_view name);

/// A name up to where a value may have been joined to it by mistake, as in password=abc.
std::string without_joined_value(std::string_view name);

/// If `text` is a URL, masks everything except its scheme and host, because some services take a token in the path.
std::string without_credentials(std::string_view text);

/// Masks `secret` wherever it appears in `text`, unless it is so short that it could be there by chance.
void mask_in(std::string& text, std::string_view secret);

/// Compares in constant time, so that the timing does not show where they differ.
bool equal_secrets(std::string_view a, std::string_view b);

}  // namespace lagline
