# In a checkout, PYTHONPATH=build/python makes `import rchan` work. In a wheel, the package's folder
# also holds everything that an install does: the library, its headers and the command.

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(rchan_python MODULE WITH_SOABI ${native_sources})
target_include_directories(rchan_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(rchan_python PRIVATE rchan rchan_report m)
set_target_properties(rchan_python PROPERTIES OUTPUT_NAME _native C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY rchan INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
add_dependencies(rchan_python rchan ${plugins})

file(GLOB modules CONFIGURE_DEPENDS rchan/*.py rchan/*.pyi rchan/py.typed)
if(SKBUILD)
  install(TARGETS rchan_python DESTINATION .)
  install(FILES ${modules} DESTINATION .)
  install(FILES _rchan_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
else()
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/rchan)
  foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${CMAKE_CURRENT_BINARY_DIR}/rchan/${name} SYMBOLIC)
  endforeach()
endif()
