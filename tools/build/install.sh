# shellcheck shell=sh disable=SC2046,SC2086,SC2154 # Flags and lists are split; see toolchain.sh.
# The libraries, and their installation. Installed files find each other by relative paths.

version=$(sed -n 's/^#define CARACAL_VERSION "\(.*\)"$/\1/p' src/caracal_api.h)
major=${version%%.*}
shared_library=libcaracal.so.$version
soname=libcaracal.so.$major
exports=tools/install/exports.map

# The program is built beside them, since it shares the kernels.
build_libraries() {
    links '' 0 -Wl,--version-script=$exports ||
        die "installing needs an ELF linker; use CMakeLists.txt, or copy caracal.h"
    build_programs tools/main.c
    compile tools/install/library.c
    set --
    for member in tools/install/library.c ${nvcc:+$(archive_sources kernels)}; do
        set -- "$@" "$objects/$member.o"
    done
    step ar "$build/lib/libcaracal.a" ar qcs "$build/lib/libcaracal.a" "$@"
    # Without nodelete, dlclose would unload OpenMP's runtime from under its idle threads.
    step link "$build/lib/$shared_library" $cc $cflags $openmp -shared -Wl,-soname,$soname \
        -Wl,-z,nodelete -Xlinker --version-script -Xlinker $exports "$@" $libraries \
        -o "$build/lib/$shared_library"
}

on_if() {
    if [ -n "$1" ]; then echo ON; else echo OFF; fi
}

# install_template NAME FOLDER
install_template() {
    write_if_changed "$build/lib/$1" sed -e "s|@VERSION@|$version|; s|@MAJOR@|$major|" \
        -e "s|@WITH_CUDA@|$(on_if "$nvcc")|; s|@WITH_NCCL@|$(on_if "$nccl")|" \
        -e "s|@LIBRARIES@|${openmp:+$openmp }$libraries|" "tools/install/$1.in"
    install_file 644 "$build/lib/$1" "$2"
}

# install_file MODE FILE FOLDER
install_file() {
    say install "$3/${2##*/}"
    mkdir -p "$3"
    install -m "$1" "$2" "$3"
}

# install_into FOLDER
install_into() {
    umask 022
    install_file 755 "$build/caracal" "$1/bin"
    install_file 644 "$build/dist/caracal.h" "$1/include"
    install_file 644 "$build/lib/libcaracal.a" "$1/lib"
    install_file 755 "$build/lib/$shared_library" "$1/lib"
    ln -sf "$shared_library" "$1/lib/$soname"
    ln -sf "$soname" "$1/lib/libcaracal.so"
    install_template caracal.pc "$1/lib/pkgconfig"
    install_template caracal-config.cmake "$1/lib/cmake/caracal"
    install_template caracal-config-version.cmake "$1/lib/cmake/caracal"
    install_file 644 LICENSE "$1/share/doc/caracal"
    # Each adapter installs itself into $prefix, if it finds its framework.
    for adapter in bindings/*/install.sh; do
        # shellcheck disable=SC1090,SC2034
        [ ! -f "$adapter" ] || (prefix=$1 && . "./$adapter")
    done
}
