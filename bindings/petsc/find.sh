# shellcheck shell=sh disable=SC2034 # Those who source this file use its variables.

# Looks for PETSc 3.18 or later, under PETSC_DIR and PETSC_ARCH if they are set. It sets
# petsc_includes and petsc_libraries, which have the flags of PETSc's MPI too, and petsc_prefix.
find_petsc() {
    petsc_package=${PETSC_DIR:+$PETSC_DIR/${PETSC_ARCH:-}/lib/pkgconfig/PETSc.pc}
    petsc_package=${petsc_package:-PETSc}
    pkg-config --atleast-version=3.18 "$petsc_package" 2>/dev/null || return
    petsc_prefix=$(pkg-config --variable=prefix "$petsc_package")
    # conda's package names its wrapper without a folder, and another MPI's may be on the PATH.
    petsc_compiler=$(pkg-config --variable=ccompiler "$petsc_package")
    if [ -x "$petsc_prefix/bin/$petsc_compiler" ]; then
        petsc_compiler=$petsc_prefix/bin/$petsc_compiler
    fi
    petsc_includes=
    petsc_libraries=
    for word in $(pkg-config --cflags --libs "$petsc_package") \
        $($petsc_compiler -show 2>/dev/null); do
        case $word in
        -I/usr/include) ;; # naming it would upset the compiler's own order of folders
        -I*) petsc_includes="$petsc_includes -isystem ${word#-I}" ;;
        -L*) petsc_libraries="$petsc_libraries $word -Wl,-rpath,${word#-L}" ;;
        -l* | -Wl,*) petsc_libraries="$petsc_libraries $word" ;;
        esac
    done
}
