#!/bin/sh
# Uses Caracal as a library: installed, through pkg-config, and through each of CMake's three ways.
# shellcheck disable=SC2046,SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u

. tests/route.sh
cp -R "$repository/tests/install" project
version=$("$build/caracal" --version | cut -d' ' -f2)
soname=libcaracal.so.${version%%.*}

if has_gpu; then
    usual=gpu
elif built_with_cuda; then
    usual=cuda
else
    usual=no_cuda
fi

# solves_with EXPECTED COMMAND...: runs the consumer, which says what the library had.
solves_with() {
    expected=$1
    shift
    had=$("$@")
    echo "expected $expected, got $had"
    [ "$had" = "$expected" ]
}

needs_shared_library() {
    readelf -d "$1" | grep -F "[$soname]"
}

# Unloading it would also unload OpenMP's runtime, whose idle threads would then crash.
stays_loaded() {
    readelf -d "$1" | grep NODELETE
}

exports_the_api_alone() {
    sed -n '/^#endif .. CARACAL_H /q; s/^CARACAL_API [^(]*\(caracal_[a-z0-9_]*\)(.*/\1/p' \
        "$build/dist/caracal.h" | sort >declared
    nm -D --defined-only "$1" | cut -d' ' -f3 | sort | diff declared -
}

# cmake_builds FOLDER ROUTE ORIGIN [OPTION...]
cmake_builds() {
    into=$1 route=$2 origin=$3
    shift 3
    cmake -S project -B "$into" -DROUTE="$route" -DORIGIN="$origin" -DCMAKE_C_FLAGS="$strict" "$@" &&
        cmake --build "$into" --parallel
}

# ---- ./build.sh install ----

# Everything below uses the files after they have moved.
prefix=$folder/moved
export PKG_CONFIG_PATH="$prefix/lib/pkgconfig"

installs_under_destdir() {
    DESTDIR=$folder/stage "$repository/build.sh" install "$folder/final" && [ ! -e final ] &&
        mv "stage$folder/final" "$prefix" && find stage ! -type d | nothing &&
        grep -rlF "$folder" "$prefix" | nothing
}

installs_to_a_relative_prefix() {
    "$repository/build.sh" install 'my prefix' && diff -r 'my prefix' "$prefix"
}

install_needs_a_prefix() {
    ! "$repository/build.sh" install 2>complaint && grep PREFIX complaint
}

# The adapters' own tests install them.
leaves_out_adapters_without_frameworks() {
    PKG_CONFIG_LIBDIR=$folder PKG_CONFIG_PATH='' PETSC_DIR='' "$repository/build.sh" install bare &&
        (cd bare && find . -name '*petsc*' -o -name '*eigen*') | nothing
}

pkg_config_shared() {
    pkg-config --exact-version="$version" caracal &&
        $cc $strict project/consumer.c $(pkg-config --cflags --libs caracal) &&
        solves_with $usual env LD_LIBRARY_PATH="$prefix/lib:${LD_LIBRARY_PATH:-}" ./a.out
}

pkg_config_static() {
    flags=$(pkg-config --static --cflags --libs caracal | sed 's/-lcaracal/-l:libcaracal.a/')
    $cc $strict project/consumer.c $flags && ! needs_shared_library a.out &&
        solves_with $usual ./a.out
}

find_package_solves() {
    cmake_builds found find_package "$prefix" -DWANTED_VERSION="$version" &&
        solves_with $usual found/consumer && solves_with $usual found/static_consumer &&
        needs_shared_library found/consumer && ! needs_shared_library found/static_consumer
}

finds_version() {
    cmake -DWANTED_VERSION="$1" -Ucaracal_DIR found
}

find_package_compares_versions() {
    finds_version '' && finds_version "${version%%.*}" && finds_version "0...$version" &&
        finds_version "$version;EXACT" && ! finds_version "0...<$version" &&
        ! finds_version "$version.1" && ! finds_version 999
}

if [ "$(uname)" = Linux ]; then
    check installs_under_destdir installs_under_destdir
    check installs_to_a_relative_prefix installs_to_a_relative_prefix
    check install_needs_a_prefix install_needs_a_prefix
    check leaves_out_adapters_without_frameworks leaves_out_adapters_without_frameworks
    check installed_program_solves "$prefix/bin/caracal" solve cd3d-10
    check_using readelf shared_library_has_a_soname needs_shared_library "$prefix/lib/libcaracal.so"
    check_using readelf shared_library_stays_loaded stays_loaded "$prefix/lib/$soname"
    check_using nm shared_library_exports_the_api_alone exports_the_api_alone "$prefix/lib/$soname"
    check_using pkg-config pkg_config_shared pkg_config_shared
    check_using 'pkg-config readelf' pkg_config_static pkg_config_static
    check_using 'cmake make readelf' find_package_solves find_package_solves
    check_using 'cmake make' find_package_compares_versions find_package_compares_versions
else
    echo "SKIP install (not Linux)"
fi

# ---- From source ----

mkdir source
cp -R "$repository/CMakeLists.txt" "$repository/tools" "$build"/dist/* source

# Kernels take minutes to compile, and without a GPU only the host's side of them can run.
case $usual in
gpu) cuda_options=-DCMAKE_CUDA_ARCHITECTURES=native ;;
cuda) cuda_options=-DCMAKE_CUDA_FLAGS=--fdevice-syntax-only ;;
*) cuda_options=-DCARACAL_CUDA=OFF ;;
esac

add_subdirectory_solves() {
    cmake_builds added add_subdirectory "$folder/source" $cuda_options &&
        solves_with $usual added/consumer &&
        { ! built_with_nccl || grep ncclCommSplit added/consumer; }
}

add_subdirectory_without_cuda_or_openmp() {
    cmake_builds plain add_subdirectory "$folder/source" -DCARACAL_CUDA=OFF -DCARACAL_OPENMP=OFF &&
        solves_with no_cuda plain/consumer && ! grep -E 'libcublas|libg?omp' plain/consumer
}

fetch_content_solves_with_a_shared_library() {
    export CUDAARCHS=80-real
    (cd source && git init && git add . &&
        git -c user.name=test -c user.email=test@example.com commit -m release && git tag release) &&
        cmake_builds fetched FetchContent "file://$folder/source" -DBUILD_SHARED_LIBS=ON $cuda_options &&
        solves_with $usual fetched/consumer && needs_shared_library fetched/consumer &&
        exports_the_api_alone "fetched/_deps/caracal-build/$soname" &&
        stays_loaded "fetched/_deps/caracal-build/$soname"
}

check_using 'cmake make' add_subdirectory_solves add_subdirectory_solves
check_using 'cmake make' add_subdirectory_without_cuda_or_openmp add_subdirectory_without_cuda_or_openmp
check_using 'cmake make git nm readelf' fetch_content_solves fetch_content_solves_with_a_shared_library
exit "$failed"
