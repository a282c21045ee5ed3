# Finds the libraries that every build needs. One error names all that are missing.

find_package(PkgConfig)
find_package(Threads REQUIRED)
find_package(ZLIB)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(ZMQ IMPORTED_TARGET libzmq)
  pkg_search_module(MSGPACK IMPORTED_TARGET msgpack-c msgpack)
  pkg_check_modules(HWLOC IMPORTED_TARGET hwloc>=2.1)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson>=2.13)
  pkg_check_modules(MINIZIP IMPORTED_TARGET minizip)
  pkg_check_modules(SQLITE IMPORTED_TARGET sqlite3>=3.31)
  pkg_check_modules(XXHASH IMPORTED_TARGET libxxhash>=0.8)
endif()
find_path(UTHASH_INCLUDE_DIR uthash.h)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)

set(findings PKG_CONFIG_FOUND ZLIB_FOUND ZMQ_FOUND MSGPACK_FOUND HWLOC_FOUND JANSSON_FOUND
             MINIZIP_FOUND SQLITE_FOUND XXHASH_FOUND UTHASH_INCLUDE_DIR DLPACK_INCLUDE_DIR)
set(packages pkg-config zlib1g-dev libzmq3-dev libmsgpack-dev libhwloc-dev libjansson-dev
             libminizip-dev libsqlite3-dev libxxhash-dev uthash-dev libdlpack-dev)
set(missing "")
foreach(finding package IN ZIP_LISTS findings packages)
  if(NOT ${finding})
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "rchan needs more libraries. On Debian or Ubuntu:\n  apt install${missing}")
endif()

# Debian 13's msgpack-c.pc names its headers' folder as just "include", which CMake refuses.
list(TRANSFORM MSGPACK_INCLUDE_DIRS PREPEND "${MSGPACK_PREFIX}/" REGEX "^[^/]")
set_property(TARGET PkgConfig::MSGPACK PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${MSGPACK_INCLUDE_DIRS})
