# Adds the kernels to the target `caracal`, with all that a program in plain C must link for them.
find_package(CUDAToolkit REQUIRED)
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}" CACHE FILEPATH "The CUDA compiler")
endif()
set(usual_architectures 75-real 80-real 90)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES ${usual_architectures} CACHE STRING "The GPUs to compile for")
endif()
enable_language(CUDA)

# The kernels need sm_70 or later. CUDA 12 has older architectures too, and a project that names
# none gets its default, sm_52. They are left out, and if no other remains the usual ones serve.
set(architectures "${CMAKE_CUDA_ARCHITECTURES}")
if(architectures AND CUDAToolkit_VERSION VERSION_LESS 13)
    if(architectures MATCHES "^(all|all-major|native)$")
        string(MAKE_C_IDENTIFIER "${architectures}" keyword)
        string(TOUPPER "${keyword}" keyword)
        set(architectures "${CMAKE_CUDA_ARCHITECTURES_${keyword}}")
    endif()
    list(FILTER architectures INCLUDE REGEX "^([7-9][0-9]|[0-9][0-9][0-9])")
    if(NOT architectures)
        set(architectures ${usual_architectures})
    endif()
endif()
message(STATUS "Caracal's CUDA architectures: ${architectures}")

# A project that has not enabled CUDA or C++ itself would not link the C++ runtime.
set(cpp_runtime ${CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cpp_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})

# The user's choice of a static or a shared CUDA runtime holds here too.
string(TOLOWER "${CMAKE_CUDA_RUNTIME_LIBRARY}" runtime_kind)
if(runtime_kind STREQUAL "shared")
    set(cuda_runtime CUDA::cudart)
else()
    set(cuda_runtime CUDA::cudart_static)
endif()

target_sources(caracal PRIVATE caracal_kernels.cu)
set_target_properties(caracal PROPERTIES CUDA_ARCHITECTURES "${architectures}")
target_compile_features(caracal PRIVATE cuda_std_17)
target_compile_definitions(caracal PRIVATE CARACAL_CUDA)
target_link_libraries(caracal PRIVATE
    CUDA::cusolver CUDA::cublas ${cuda_runtime} ${cpp_runtime} ${CMAKE_DL_LIBS})

find_path(CARACAL_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CARACAL_NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CARACAL_NCCL_INCLUDE_DIR AND CARACAL_NCCL_LIBRARY)
    include(CheckLibraryExists)
    check_library_exists("${CARACAL_NCCL_LIBRARY}" ncclCommSplit "" CARACAL_NCCL_SPLITS)
endif()
option(CARACAL_NCCL "Allow one process a GPU" ${CARACAL_NCCL_SPLITS})
if(CARACAL_NCCL)
    target_compile_definitions(caracal PRIVATE CARACAL_NCCL)
    target_include_directories(caracal SYSTEM PRIVATE "${CARACAL_NCCL_INCLUDE_DIR}")
    target_link_libraries(caracal PRIVATE "${CARACAL_NCCL_LIBRARY}")
endif()
