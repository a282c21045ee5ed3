cmake_minimum_required(VERSION 3.18)
file(STRINGS include/rchan/version.h version REGEX "^#define RCHAN_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/rchan/version.h)
project(rchan VERSION ${version} LANGUAGES C
        DESCRIPTION "Remote channels, futures and sharded array loading")

option(RCHAN_CUDA "Build the CUDA plugin if nvcc is found" ON)
option(RCHAN_CUFILE "Use cuFile if its header is found" ON)
option(RCHAN_HDF5 "Build the HDF5 plugin if libhdf5 is found" ON)
option(RCHAN_ARROW "Build the Parquet and Arrow plugin if pyarrow's libraries are found" ON)
option(RCHAN_TESTS "Build the tests if Check is found" ON)
option(RCHAN_REQUIRE_LAUNCHERS "Fail the tests of ssh, Slurm and mpirun if any is skipped" OFF)
option(RCHAN_WERROR "Make warnings errors" OFF)
set(RCHAN_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compilers.cmake)

include(cmake/required.cmake)

# RCHAN_PYTHON has the wheels of cmake/libraries.txt and runs the tests. The binding is built for it.
if(SKBUILD)
  set(RCHAN_PYTHON ${Python_EXECUTABLE})
elseif(NOT RCHAN_PYTHON AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python3)
  set(RCHAN_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python3)
endif()
find_program(RCHAN_PYTHON python3)
set(Python_EXECUTABLE ${RCHAN_PYTHON})
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(SKBUILD AND NOT Python_FOUND)
  message(FATAL_ERROR "Python's headers are missing. On Debian or Ubuntu: apt install python3-dev")
endif()

# This is an object library, because kinds and functions register themselves from constructors. The
# linker would leave those out of a static archive.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     abi/*.c common/*.c runtime/*.c channels/*.c loaders/*.c)
list(FILTER library_sources EXCLUDE REGEX "loaders/formats/hdf5/[^/]*$")
add_library(rchan_objects OBJECT ${library_sources})
target_include_directories(rchan_objects PUBLIC include .)
target_include_directories(rchan_objects SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
target_compile_options(rchan_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(rchan_objects
                      PUBLIC PkgConfig::ZMQ PkgConfig::MSGPACK PkgConfig::HWLOC ZLIB::ZLIB
                             PkgConfig::JANSSON PkgConfig::MINIZIP PkgConfig::SQLITE
                             PkgConfig::XXHASH Threads::Threads m ${CMAKE_DL_LIBS})
set_source_files_properties(loaders/devices/sums.c loaders/formats/convert.c
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

set(exports "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
add_library(rchan SHARED)
add_library(rchan::rchan ALIAS rchan)
target_link_libraries(rchan PRIVATE rchan_objects)
target_link_options(rchan PRIVATE ${exports} LINKER:-z,nodelete)
target_include_directories(rchan PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(NOT SKBUILD) # a wheel cannot hold links
  set_target_properties(rchan PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

include(cmake/tuning.cmake)
include(cmake/optional.cmake)

add_subdirectory(report)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c common/*.c)
add_executable(rchan_cli ${cli_sources})
target_include_directories(rchan_cli PRIVATE .)
target_link_libraries(rchan_cli PRIVATE rchan rchan_report PkgConfig::JANSSON PkgConfig::XXHASH
                      Threads::Threads)
set_target_properties(rchan_cli PROPERTIES OUTPUT_NAME rchan)
add_dependencies(rchan_cli rchan ${plugins})
include(cmake/viewer.cmake)
embed_viewer(rchan_cli)

include(cmake/install.cmake)
if(Python_FOUND)
  add_subdirectory(python)
endif()
if(SKBUILD)
  return()
endif()

include(cmake/debian.cmake)
add_subdirectory(bench)
add_subdirectory(examples)

pkg_check_modules(CHECK IMPORTED_TARGET check)
if(RCHAN_TESTS AND CHECK_FOUND)
  enable_testing()
  add_subdirectory(tests)
endif()
