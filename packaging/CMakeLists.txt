# What `cmake --install` puts in place. The Debian package is made from the same rules.

# Naming a component names the list of installed files, so that packaging leaves that of a real installation alone.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME lagline)
set(manual share/doc/lagline)

install(TARGETS lagline DESTINATION bin)
install(FILES lagline.sysusers DESTINATION lib/sysusers.d RENAME lagline.conf)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md copyright DESTINATION ${manual})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${manual})

install(CODE "
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(binary [[$<TARGET_FILE:lagline>]])
  set(manual ${manual})
  include([[${CMAKE_CURRENT_SOURCE_DIR}/install.cmake]])")
