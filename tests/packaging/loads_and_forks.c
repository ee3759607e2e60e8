/* Forks before, while and after ./plugin.so is loaded, which is digest.c with the library in it. */
#define _POSIX_C_SOURCE 200809L

#include <dlfcn.h>
#include <stdint.h>

#include "children.h"

static void *plugin;

static int plugin_works(void) {
    uint64_t (*digest)(void);
    *(void **)&digest = dlsym(plugin, "digest_with_threads");
    return digest && digest() != 0;
}

static int loads_and_works(void) {
    plugin = dlopen("./plugin.so", RTLD_NOW);
    return plugin && plugin_works();
}

int main(void) {
    start_the_pool();
    int works = holds_in_a_child(loads_and_works) && loads_and_works() &&
                holds_in_a_child(plugin_works) && dlclose(plugin) == 0 &&
                holds_in_a_child(loads_and_works);
    return !works;
}
