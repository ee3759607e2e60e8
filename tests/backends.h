/* Runs a test once on each backend, with a fresh solver:
 *
 *     static void solves_a_grid(caracal_solver *s) { ... }
 *     RUN_ON_BACKENDS(solves_a_grid);
 */
#ifndef BACKENDS_H
#define BACKENDS_H

#include "check.h"
#include "systems.h"

#define RUN_ON_BACKENDS(test)                                                                      \
    (run_on_backend(CARACAL_BACKEND_CPU, test, #test),                                             \
     run_on_backend(CARACAL_BACKEND_GPU, test, #test))

static int current_backend;

static inline bool on_gpu(void) {
    return current_backend == CARACAL_BACKEND_GPU;
}

static inline const char *backend_name(void) {
    return on_gpu() ? "gpu" : "cpu";
}

/* For a test that needs solvers of its own. */
static inline caracal_options backend_options(void) {
    caracal_options options = caracal_defaults();
    options.backend = current_backend;
    return options;
}

static inline void run_on_backend(int backend, void (*test)(caracal_solver *), const char *name) {
    current_backend = backend;
    if (on_gpu() && !gpu_is_present()) {
        check_skip("no GPU");
    } else {
        caracal_options options = backend_options();
        caracal_solver *s = caracal_create(&options);
        test(s);
        caracal_destroy(s);
    }
    char label[128];
    snprintf(label, sizeof label, "%s on %s", name, backend_name());
    check_finish(label);
}

#endif
