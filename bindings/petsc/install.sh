# shellcheck shell=sh disable=SC2016,SC2086,SC2154 # Sourced by install_into, in tools/build/install.sh.
. bindings/petsc/find.sh

# Caracal has no type for a PETSc in half or quadruple precision.
has_usable_petsc() {
    find_petsc && links '#include <petsc/private/pcimpl.h>
typedef char precision[sizeof(PetscReal) == 4 || sizeof(PetscReal) == 8 ? 1 : -1];' \
        'PCInitializePackage()' $petsc_includes $petsc_libraries
}

compile_for_petsc() {
    step cc "$objects/$1.o" $cc $cflags $warnings -fPIC -I"$build/dist" $petsc_includes \
        ${nccl:+-DCARACAL_NCCL $includes} -c "$1" -MD -MF "$objects/$1.o.d" -o "$objects/$1.o"
}

if has_usable_petsc; then
    in_parallel compile_for_petsc bindings/petsc/plugin/*.c
    set --
    for member in bindings/petsc/plugin/*.c; do
        set -- "$@" "$objects/$member.o"
    done
    # PETSc keeps pointers into the library after it has closed it, which nodelete makes harmless.
    step link "$build/lib/libcaracal_petsc.so" $cc $cflags -shared "$@" \
        -Wl,-soname,libcaracal_petsc.so -Wl,-z,nodelete -Wl,--exclude-libs,ALL -Wl,-rpath,'$ORIGIN' \
        "$build/lib/$shared_library" $petsc_libraries ${nccl:+$libraries} \
        -o "$build/lib/libcaracal_petsc.so"
    install_file 755 "$build/lib/libcaracal_petsc.so" "$prefix/lib"
    install_file 644 bindings/petsc/caracal_petsc.h "$prefix/include"
else
    say PETSc "3.18 or later not found by pkg-config: its plugin is left out"
fi
