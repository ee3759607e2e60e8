#!/bin/sh
# Installs bindings/petsc and uses it, with the PETSc that build.sh finds and with each one whose
# prefix is in CARACAL_OTHER_PETSC. Colons separate them.
# shellcheck disable=SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u
. bindings/petsc/find.sh
. tests/route.sh

prefix=$folder/prefix
plugin=$prefix/lib/libcaracal_petsc.so
with_caracal="-dll_append $plugin -pc_factor_mat_solver_type caracal"
compile="$cc -std=gnu99 $strict -I$prefix/include -I$repository/tests"
link="-L$prefix/lib -Wl,-rpath,$prefix/lib"
cases=$repository/tests/bindings/petsc_solver.c

# Open MPI would refuse root, and more ranks than cores. The others keep it on this machine, and
# spare it the search for fast networks.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_ess_singleton_isolated=1
export OMP_NUM_THREADS=1

# on_ranks COUNT PROGRAM...: a rank that misses a collective call would hang the others.
on_ranks() {
    launcher=$petsc_prefix/bin/mpiexec
    [ -x "$launcher" ] || launcher=mpiexec
    timeout 300 "$launcher" -n "$@"
}

installs() {
    rm -rf "$prefix" bratu expected
    "$repository/build.sh" install "$prefix" && [ -f "$plugin" ] &&
        $compile $petsc_includes "$repository/bindings/petsc/bratu.c" $petsc_libraries -lm -o bratu &&
        ./bratu -snes_monitor -ksp_type preonly -pc_type lu >expected && grep ^CONVERGED expected
}

exports_only_its_calls() {
    nm -D --defined-only "$plugin" >found && grep MatCaracalRegister found &&
        grep ' T ' found | grep -vE ' (MatCaracal|PetscDLLibraryRegister_|_init$|_fini$)' | nothing
}

# takes_the_same_steps COMMAND...: as with PETSc's LU. Residuals agree down to their rounding.
takes_the_same_steps() {
    "$@" -snes_monitor -ksp_type preonly -options_left 0 >found || return
    cat expected found
    [ "$(tail -n 1 expected)" = "$(tail -n 1 found)" ] && paste expected found | awk '
        /SNES Function norm/ { steps++; right += ($5 - $10) ^ 2 <= (1e-6 * $5 + 1e-12) ^ 2 }
        END { exit !(steps > 4 && right == steps) }'
}

analyzes_once() {
    ./bratu -ksp_type preonly -pc_type lu $with_caracal -info :mat >found &&
        [ "$(grep -c 'Caracal: analyze:' found)" -eq 1 ] &&
        [ "$(grep -c 'Caracal: factor:' found)" -gt 3 ]
}

shows_its_options() {
    on_ranks 2 ./bratu -pc_type lu $with_caracal -mat_caracal_backend cpu -mat_caracal_ordering amd \
        -ksp_view -help >found && grep 'solving on 1 of 2 ranks' found &&
        grep 'ordering: amd' found && grep -e '-mat_caracal_memory_limit' found
}

# passes_cases COUNT [OPTION...]: on each rank, with nothing of PETSc's leaked or overrun.
passes_cases() {
    ranks=$1
    shift
    on_ranks "$ranks" ./a.out -malloc_debug -malloc_dump "$@" >found 2>&1
    status=$?
    grep -v '^PASS ' found
    [ "$status" -eq 0 ] && ! grep -q ' bytes ' found &&
        [ "$(grep -o 'PASS ' found | wc -l)" -eq $((ranks * $(grep -c ' RUN(' "$cases"))) ]
}

cases_pass_with_the_plugin() {
    $compile $petsc_includes "$cases" $link -lcaracal_petsc -lcaracal $petsc_libraries -lm &&
        passes_cases "$@"
}

# Compiled into the program, it has no NCCL even where the plugin does.
cases_pass_without_nccl() {
    $compile $petsc_includes "$cases" "$repository"/bindings/petsc/plugin/*.c $link -lcaracal \
        $petsc_libraries -lm && passes_cases 3
}

# NCCL lets ranks share a GPU only if they seem to be on different machines.
# shellcheck disable=SC2016 # Each rank expands its own number.
solves_through_nccl() {
    export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
    set -- on_ranks 2 sh -c 'NCCL_HOSTID=rank$$ exec "$@"' sh ./bratu -pc_type lu $with_caracal \
        -mat_caracal_nccl
    takes_the_same_steps "$@" && "$@" -ksp_view | grep 'solving on 2 of 2 ranks'
}

test_this_petsc() {
    in=in_petsc_$(pkg-config --modversion "$petsc_package")
    if grep -q 'define PETSC_USE_COMPLEX' "$petsc_prefix/include/petscconf.h"; then
        in=${in}_complex
    fi
    check "plugin_installs_$in" installs
    check "plugin_exports_only_its_calls_$in" exports_only_its_calls
    check "own_lu_still_works_$in" takes_the_same_steps ./bratu -pc_type lu -dll_append "$plugin" \
        -pc_factor_mat_solver_type petsc
    check "bratu_by_lu_$in" takes_the_same_steps ./bratu -pc_type lu $with_caracal -fp_trap
    check "bratu_by_cholesky_on_two_ranks_$in" takes_the_same_steps on_ranks 2 ./bratu \
        -pc_type cholesky -dm_mat_type sbaij $with_caracal
    check "bratu_analyzes_once_$in" analyzes_once
    check "options_are_shown_$in" shows_its_options
    check "cases_pass_$in" cases_pass_with_the_plugin 1
    check "cases_pass_on_three_ranks_$in" cases_pass_without_nccl
    if built_with_nccl && has_gpu; then
        check "bratu_through_nccl_$in" solves_through_nccl
    else
        echo "SKIP bratu_through_nccl_$in (no GPU with NCCL)"
    fi
}

if find_petsc; then
    test_this_petsc
else
    echo "SKIP petsc (not installed)"
fi

[ -n "${CARACAL_OTHER_PETSC:-}" ] || echo "SKIP other_petsc (CARACAL_OTHER_PETSC is not set)"
for other in $(echo "${CARACAL_OTHER_PETSC:-}" | tr : ' '); do
    export PETSC_DIR="$other" PETSC_ARCH=
    if find_petsc; then
        test_this_petsc
    else
        echo "SKIP other_petsc (none in $other)"
    fi
done
exit "$failed"
