# A user's project that enables CUDA itself, and so hands its architectures down to Caracal.
cmake_minimum_required(VERSION 3.20)
project(parent LANGUAGES C CUDA)
add_subdirectory("${ORIGIN}" caracal)
