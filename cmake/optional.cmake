# The parts that are built only if their libraries are found. The core links none of them: it opens
# each plugin, from its own folder, when a load first needs it.

set(plugins)
function(add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_options(${name} PRIVATE ${exports})
  set_target_properties(${name} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/rchan")
  set(plugins ${plugins} ${name} PARENT_SCOPE)
endfunction()

# Asks Python where pyarrow is, because pip's isolated builds keep it outside the usual folder.
set(wheels "")
if(RCHAN_PYTHON)
  execute_process(COMMAND ${RCHAN_PYTHON} -c "import importlib.util as it, sysconfig
found = it.find_spec('pyarrow')
print(found.origin.rsplit('/', 2)[0] if found else sysconfig.get_path('platlib'))"
                  OUTPUT_VARIABLE wheels OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

if(CMAKE_CUDA_COMPILER_LOADED)
  add_plugin(rchan_cuda loaders/cuda/plugin.cu)
  target_link_libraries(rchan_cuda PRIVATE ${CMAKE_DL_LIBS})
endif()

pkg_check_modules(HDF5 QUIET IMPORTED_TARGET hdf5>=1.10)
if(RCHAN_HDF5 AND HDF5_FOUND)
  file(GLOB hdf5_sources CONFIGURE_DEPENDS loaders/formats/hdf5/*.c)
  add_plugin(rchan_hdf5 ${hdf5_sources} loaders/base/support.c)
  target_link_libraries(rchan_hdf5 PRIVATE rchan PkgConfig::HDF5 Threads::Threads m)
else()
  message(STATUS "Building without HDF5 and netCDF-4")
endif()

# The wheel's libraries use the system's libstdc++, so they can share a process with HDF5 and CUDA.
file(GLOB arrow_libraries CONFIGURE_DEPENDS ${wheels}/pyarrow/libarrow.so.*
     ${wheels}/pyarrow/libparquet.so.*)
if(RCHAN_ARROW AND arrow_libraries)
  enable_language(CXX)
  file(GLOB arrow_sources CONFIGURE_DEPENDS loaders/formats/arrow/*.cc)
  add_plugin(rchan_arrow ${arrow_sources} loaders/formats/convert.c)
  target_include_directories(rchan_arrow SYSTEM PRIVATE ${wheels}/pyarrow/include)
  target_link_libraries(rchan_arrow PRIVATE rchan ${arrow_libraries} PkgConfig::JANSSON)
  set_target_properties(rchan_arrow PROPERTIES CXX_STANDARD 20)
  # Arrow's headers take most of each file's compile time, so the files are compiled as one.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(rchan_arrow PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
else()
  message(STATUS "Building without Parquet and Arrow")
endif()

# The layout of cuFile's statistics changes between releases, so the build must know the header's
# version. The header does not state it, so it is read from the name of the library or the wheel.
function(find_cufile folder named_for_version)
  file(GLOB names CONFIGURE_DEPENDS ${named_for_version})
  string(REGEX MATCH "cufile(\\.so\\.|-)([0-9]+)\\.([0-9]+)\\.[^/]*$" found "${names}")
  if(TARGET cufile_header OR NOT found OR NOT EXISTS ${folder}/cufile.h
     OR NOT EXISTS ${folder}/cuda.h)
    return()
  endif()
  math(EXPR version "1000 * ${CMAKE_MATCH_2} + 10 * ${CMAKE_MATCH_3}")
  if(version GREATER_EQUAL 1150)
    add_library(cufile_header INTERFACE)
    target_include_directories(cufile_header SYSTEM INTERFACE ${folder})
    target_compile_definitions(cufile_header INTERFACE CUFILE_HEADER_VERSION=${version})
    target_link_libraries(rchan_objects PRIVATE cufile_header)
  endif()
endfunction()
if(RCHAN_CUFILE)
  foreach(folder ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
    find_cufile(${folder} ${folder}/../lib*/libcufile.so.*.*)
  endforeach()
  find_cufile(${wheels}/nvidia/cu13/include ${wheels}/nvidia_cufile-*.dist-info)
endif()
if(NOT TARGET cufile_header)
  message(STATUS "Building without cuFile")
endif()
