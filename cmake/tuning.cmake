# GCC flags that make each message cheaper. A message passes through many small functions, in many
# files, and those functions clear and copy small records.

if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU" OR RCHAN_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL "Debug")
  return()
endif()

# The objects also hold ordinary machine code, so that tests can link them without repeating the
# link-time optimisation.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto LANGUAGES C)
if(has_lto)
  target_compile_options(rchan_objects PRIVATE -flto -ffat-lto-objects)
  target_link_options(rchan PRIVATE -flto=auto)
  add_link_options(-fno-lto)
endif()

# Calls to the C library skip the PLT's extra jump, and more of the small functions are inlined.
target_compile_options(rchan_objects PRIVATE -fno-plt -finline-limit=200)

# To clear and copy records, GCC would otherwise use `rep stos` and `rep movs`, which are slow to start.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(strategy vector_loop:256:noalign,libcall:-1:noalign)
  target_compile_options(rchan_objects PRIVATE -mmemset-strategy=${strategy}
                                               -mmemcpy-strategy=${strategy})
  # This lets a prefetch ask for a cache line in order to write it.
  target_compile_options(rchan_objects PRIVATE -mprfchw)
endif()
