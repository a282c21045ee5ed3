# Every path in the installed tree is relative, so it works from any prefix and can be moved.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(rchan_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

install(TARGETS rchan EXPORT rchan)
install(TARGETS rchan_cli)
install(DIRECTORY include/rchan TYPE INCLUDE)
install(TARGETS ${plugins} DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(TARGET rchan_arrow)
  file(GLOB_RECURSE arrow_licences ${wheels}/pyarrow-*.dist-info/*.txt)
  list(FILTER arrow_licences INCLUDE REGEX "/(LICENSE|NOTICE)\\.txt$")
  install(FILES ${arrow_libraries} ${arrow_licences} DESTINATION ${CMAKE_INSTALL_LIBDIR}/rchan)
endif()

configure_file(cmake/rchan.pc.in rchan.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rchan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rchan)
write_basic_package_version_file(rchan-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT rchan NAMESPACE rchan:: FILE rchan-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/rchan-config-version.cmake DESTINATION ${package_folder})

set(data_folder ${CMAKE_INSTALL_DATADIR})
set(manual_folder ${CMAKE_INSTALL_MANDIR})
if(SKBUILD)
  set(data_folder ${SKBUILD_DATA_DIR}/share)
  set(manual_folder ${data_folder}/man)
endif()
add_custom_command(TARGET rchan_cli POST_BUILD VERBATIM BYPRODUCTS rchan.1 rchan.bash
                   COMMAND sh -c [["$0" --man >rchan.1 && "$0" --bash-completion >rchan.bash]]
                           $<TARGET_FILE:rchan_cli>)
install(FILES ${PROJECT_BINARY_DIR}/rchan.1 DESTINATION ${manual_folder}/man1)
install(FILES ${PROJECT_BINARY_DIR}/rchan.bash RENAME rchan
        DESTINATION ${data_folder}/bash-completion/completions)
