# Installs the files that hold the prefix, which `cmake --install --prefix` may still change, and those that the binary
# writes. It is given `source`, `binary` and `manual`.
cmake_policy(VERSION 3.25)

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
string(REGEX REPLACE "/$" "" prefix "${prefix}")
set(config "${prefix}/etc/lagline/lagline.conf")
if(prefix STREQUAL "/usr")
  set(config /etc/lagline/lagline.conf)
endif()
set(examples "${prefix}/${manual}/examples")

function(install_text path text)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

set(kinds man bash zsh fish)
set(places man/man1/lagline.1 bash-completion/completions/lagline zsh/site-functions/_lagline
  fish/vendor_completions.d/lagline.fish)
foreach(kind place IN ZIP_LISTS kinds places)
  execute_process(COMMAND "${binary}" --generate ${kind} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  install_text("${prefix}/share/${place}" "${text}")
endforeach()

file(READ "${source}/packaging/lagline.service" text)
string(CONFIGURE "${text}" text @ONLY)
install_text("${prefix}/lib/systemd/system/lagline.service" "${text}")

if(EXISTS "$ENV{DESTDIR}${config}")
  message(STATUS "Keeping: $ENV{DESTDIR}${config}")
else()
  file(READ "${source}/packaging/lagline.conf" text)
  install_text("${config}" "${text}")
endif()

# In a checkout the examples run from its top, and may keep their state there. Installed, they must run from anywhere,
# so their paths become absolute and their state goes to the default root_dir.
file(GLOB_RECURSE names RELATIVE "${source}/conf" "${source}/conf/*")
list(FILTER names EXCLUDE REGEX "(^|/)data/")
foreach(name IN LISTS names)
  file(READ "${source}/conf/${name}" text)
  string(REPLACE "<system>\n  root_dir ./data\n</system>\n\n" "" text "${text}")
  string(REPLACE " From the top of the checkout:" "" text "${text}")
  string(REPLACE " build/lagline " " lagline " text "${text}")
  string(REPLACE " conf/" " ${examples}/" text "${text}")
  string(REPLACE "'conf/" "'${examples}/" text "${text}")
  install_text("${examples}/${name}" "${text}")
endforeach()

# The manual's links go by the checkout's name.
file(CREATE_LINK examples "$ENV{DESTDIR}${prefix}/${manual}/conf" SYMBOLIC)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/${manual}/conf")
