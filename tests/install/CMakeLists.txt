# A user's project in plain C. ROUTE says how it gets Caracal, and ORIGIN from where.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

if(ROUTE STREQUAL "find_package")
    find_package(caracal ${WANTED_VERSION} REQUIRED PATHS "${ORIGIN}" NO_DEFAULT_PATH)
    add_executable(static_consumer consumer.c)
    target_link_libraries(static_consumer PRIVATE caracal::static)
elseif(ROUTE STREQUAL "add_subdirectory")
    add_subdirectory("${ORIGIN}" caracal)
elseif(ROUTE STREQUAL "FetchContent")
    include(FetchContent)
    FetchContent_Declare(caracal GIT_REPOSITORY "${ORIGIN}" GIT_TAG release)
    FetchContent_MakeAvailable(caracal)
endif()

add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE caracal::caracal)
