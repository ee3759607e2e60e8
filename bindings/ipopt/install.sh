# shellcheck shell=sh disable=SC2016,SC2086,SC2154 # Sourced by install_into; flags are split.
# Ipopt loads the adapter at run time, so building it needs no Ipopt. It finds libcaracal beside it.

step link "$build/lib/libcaracal_ipopt.so" $cc $cflags $warnings -fPIC -shared -I"$build/dist" \
    bindings/ipopt/caracal_ipopt.c "$build/lib/$shared_library" -Wl,-rpath,'$ORIGIN' \
    -o "$build/lib/libcaracal_ipopt.so"
install_file 755 "$build/lib/libcaracal_ipopt.so" "$prefix/lib"
