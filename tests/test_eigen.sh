#!/bin/sh
# Installs bindings/eigen and uses it, with the system's Eigen and with each one whose prefix is in
# CARACAL_OTHER_EIGEN. Colons separate them.
# shellcheck disable=SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u
. tests/route.sh

example=$repository/bindings/eigen/heated_rod.cpp
versions=

# Sets its version, the prefix to install into, and the commands that compile and link with both.
find_eigen() {
    command -v c++ >/dev/null && pkg-config --atleast-version=3.4 eigen3 2>/dev/null || return
    version=$(pkg-config --modversion eigen3)
    prefix=$folder/$version
    compile="c++ -std=c++14 $strict -pthread -I$prefix/include -I$repository/tests"
    compile="$compile $(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
    link="-L$prefix/lib -Wl,-rpath,$prefix/lib -lcaracal"
}

installs() {
    "$repository/build.sh" install "$prefix" && [ -f "$prefix/include/caracal_eigen.h" ]
}

# The cases are slow to compile, so that goes on in the background.
install_and_start_compiling() {
    check "header_installs_for_eigen_$version" installs
    $compile "$repository/tests/bindings/eigen_solver.cpp" $link -o "cases-$version" &
    versions="$versions $version"
}

# SimplicialLDLT has no messages. Otherwise only the solver's name differs.
example_matches_eigen() {
    sed 's|CaracalLDLT|SimplicialLDLT|; s|"caracal_eigen.h"|<Eigen/SparseCholesky>|
         /lastErrorMessage/d' "$example" >with_eigen.cpp
    $compile with_eigen.cpp && ./a.out >expected &&
        $compile "$example" $link && ./a.out >found && diff expected found
}

if find_eigen; then
    install_and_start_compiling
    check "example_matches_eigen_$version" example_matches_eigen
else
    echo "SKIP eigen (not installed)"
fi

[ -n "${CARACAL_OTHER_EIGEN:-}" ] || echo "SKIP other_eigen (CARACAL_OTHER_EIGEN is not set)"
for other in $(echo "${CARACAL_OTHER_EIGEN:-}" | tr : ' '); do
    export PKG_CONFIG_PATH="$other/share/pkgconfig"
    if [ -f "$PKG_CONFIG_PATH/eigen3.pc" ] && find_eigen; then
        install_and_start_compiling
    else
        echo "SKIP other_eigen (none in $other)"
    fi
done

# Each program prints its own results. One that did not compile is missing, which fails too.
wait
for version in $versions; do
    "./cases-$version" >results || failed=1
    sed -E "s/^(PASS|FAIL) .*/&_in_eigen_$version/" results
done
exit "$failed"
