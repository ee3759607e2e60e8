# shellcheck shell=sh disable=SC2154 # Sourced by install_into, in tools/build/install.sh.

if pkg-config --atleast-version=3.4 eigen3 2>/dev/null; then
    install_file 644 bindings/eigen/caracal_eigen.h "$prefix/include"
else
    say Eigen "3.4 or later not found by pkg-config: its header is left out"
fi
