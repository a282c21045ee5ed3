# Languages, warnings and sanitizers, for everything in the build.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
# From version 15 on, GCC leaves the rest of a union uninitialised. Messages send the whole of theirs.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 15)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fzero-init-padding-bits=unions>)
endif()
if(RCHAN_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>
                      $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()

if(RCHAN_SANITIZE)
  add_compile_definitions(RCHAN_SANITIZED)
  add_compile_options(-fsanitize=${RCHAN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RCHAN_SANITIZE})
  # These flags compile in less than half the time of -O2 -g. Reports still give files and lines.
  add_compile_options("$<$<CONFIG:RelWithDebInfo>:-O1;-g1>")
elseif(RCHAN_CUDA)
  find_program(RCHAN_NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(RCHAN_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    unset(CMAKE_CUDA_COMPILER CACHE) # the toolkit may be newer than this build folder
    set(ENV{CUDACXX} ${RCHAN_NVCC})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(RCHAN_CUDA AND CMAKE_CUDA_COMPILER AND NOT RCHAN_SANITIZE)
  set(architectures_given ${CMAKE_CUDA_ARCHITECTURES} $ENV{CUDAARCHS})
  enable_language(CUDA)
  # Code for Turing and Ampere, which Ada also runs, and for Hopper; newer GPUs compile the PTX.
  if(NOT architectures_given)
    set(architectures 75-real 80)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 11.8)
      set(architectures 75-real 80-real 90)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "CUDA architectures" FORCE)
  endif()
else()
  message(STATUS "Building without CUDA: loads go to host memory")
endif()
