# Gives caracal::caracal to projects that use add_subdirectory or FetchContent. It compiles the two
# generated files and nothing else: build.sh makes the program and the tests, and installs.
cmake_minimum_required(VERSION 3.20...3.25)

file(STRINGS caracal.h version REGEX "^#define CARACAL_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(caracal VERSION ${version} LANGUAGES C)

# The header gets a folder of its own, so that nothing else here is on the user's include path.
configure_file(caracal.h include/caracal.h COPYONLY)

add_library(caracal tools/install/library.c)
add_library(caracal::caracal ALIAS caracal)
target_include_directories(caracal PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
target_compile_features(caracal PRIVATE c_std_99)
# The checks of a solution need NaNs, whatever flags the enclosing project has.
target_compile_options(caracal PRIVATE
    $<$<COMPILE_LANG_AND_ID:C,GNU,Clang,AppleClang,IntelLLVM>:-fno-fast-math>)
set_target_properties(caracal PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    POSITION_INDEPENDENT_CODE ON
    WINDOWS_EXPORT_ALL_SYMBOLS ON)
if(UNIX)
    target_link_libraries(caracal PRIVATE m)
endif()
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    # Without nodelete, dlclose would unload OpenMP's runtime from under its idle threads.
    target_link_options(caracal PRIVATE "LINKER:-z,nodelete"
        "LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/install/exports.map")
endif()

# An option that is left unset follows what is found. One that is on fails if its part is missing.

if(NOT DEFINED CARACAL_OPENMP)
    find_package(OpenMP COMPONENTS C)
endif()
option(CARACAL_OPENMP "Use threads on the host" ${OpenMP_C_FOUND})
if(CARACAL_OPENMP)
    find_package(OpenMP REQUIRED COMPONENTS C)
    target_link_libraries(caracal PRIVATE OpenMP::OpenMP_C)
endif()

option(CARACAL_BLAS "Use a BLAS with 32-bit integers on CPUs without AVX2" OFF)
if(CARACAL_BLAS)
    find_package(BLAS REQUIRED)
    target_compile_definitions(caracal PRIVATE CARACAL_BLAS)
    target_link_libraries(caracal PRIVATE BLAS::BLAS)
endif()

if(NOT DEFINED CARACAL_CUDA AND NOT CMAKE_CROSSCOMPILING)
    find_package(CUDAToolkit)
    if(TARGET CUDA::cublas AND TARGET CUDA::cusolver AND CUDAToolkit_NVCC_EXECUTABLE)
        set(has_cuda ON)
    endif()
endif()
option(CARACAL_CUDA "Use the GPU" ${has_cuda})
if(CARACAL_CUDA)
    include(tools/install/cuda.cmake)
endif()

message(STATUS "Caracal ${PROJECT_VERSION}: CUDA ${CARACAL_CUDA}, OpenMP ${CARACAL_OPENMP}")
