/* A problem on several devices or under a memory limit, beside the same on one whole GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/scale_out/schedule/simulator.h"
#include "../src/scale_out/spread/spread.h"
#include "contenders.h"
#include "device.h"
#include "eviction.h"
#include "model_plan.h"

static const char usage[] =
    "usage: scaling PROBLEM SETUP...\n"
    "  PROBLEM            a generated problem (cd3d-100) or a matrix file\n"
    "Each SETUP measures a row:\n"
    "  default            one GPU, and the memory that is free; speed-ups are against this row\n"
    "  devices=0,1,2,3    several GPUs\n"
    "  memory_limit=4GiB  the cache; join options with '+'\n"
    "  lru+...            the cache evicts what was used longest ago\n"
    "  uncached+...       it keeps nothing from one step to the next\n"
    "  cudss+...          cuDSS's hybrid memory mode, under the memory_limit\n"
    "  predict=4          no measurement, but the simulator's times for that many H100s on NVLink\n"
    "The exit status is 1 after a failure or a wrong answer.\n";

enum { EXIT_USAGE = 2, MOST_PREDICTED_DEVICES = 64 };

static const crl_memory system_memory = {0};

static double mebibytes(int64_t bytes) {
    return (double)bytes / (1 << 20);
}

/* ---- Predictions ---- */

static void print_prediction(const model_plan *model, const crl_spread *spread,
                             const crl_prediction *together) {
    double seconds = model->staging_seconds + together->seconds;
    double speedup = model->refactor_seconds / seconds;
    printf("predicted for %d devices: %.1f ms, against %.1f for one; speed-up %.2f, efficiency "
           "%.0f%%, %.0f MiB sent, flop imbalance %.3f\n",
           spread->devices, 1e3 * seconds, 1e3 * model->refactor_seconds, speedup,
           100 * speedup / spread->devices, mebibytes(together->bytes_sent),
           crl_flop_imbalance(spread));
}

static bool predict(const model_plan *model, int devices, failure *why) {
    const crl_hardware h100 = crl_h100();
    crl_spread_request request = {model->target, model->type, devices, INT64_MAX};
    crl_prediction together;
    crl_plan plan;
    crl_spread spread;
    bool ok = crl_make_spread_plan(&system_memory, &model->analysis.tree, &model->analysis.system,
                                   &request, NULL, &plan, &spread) == CARACAL_OK &&
              crl_simulate(&system_memory, &h100, &spread.factoring, &together) == CARACAL_OK;
    if (ok) {
        print_prediction(model, &spread, &together);
    }
    crl_plan_free(&system_memory, &plan);
    crl_spread_free(&system_memory, &spread);
    return ok || failure_set(why, "out of memory");
}

/* ---- Measurements ---- */

typedef struct bench {
    workload w;
    model_plan model; /* from the first prediction on */
    bool has_model;
    bool has_heading;
    bool has_peer;
    double default_ms;
} bench;

static void print_row(bench *b, const char *setup, const measurement *m) {
    const solver_facts *facts = &m->facts;
    if (!b->has_heading) {
        printf("problem\tsetup\tanalyze_ms\trefactor_ms\tspeedup\tsolve_ms\tbackward_error\t"
               "peak_MiB\tdriver_MiB\tpinned_MiB\thits\tmisses\tmoved_MiB\tsent_MiB\tflop_"
               "imbalance\tsolve_GB/s\tlink_GB/s\n");
    }
    b->has_heading = true;
    printf("%s\t%s\t%.0f\t%.1f\t%.2f\t%.1f\t%.1e\t%.0f\t%.0f\t%.0f\t%lld\t%lld\t%.0f\t%.0f\t%.3f",
           m->problem, setup, m->ms[PHASE_ANALYZE], m->ms[PHASE_REFACTOR],
           b->default_ms / m->ms[PHASE_REFACTOR], m->ms[PHASE_SOLVE], m->backward_error,
           mebibytes(CRL_MAX(facts->peak_device_bytes, 0)), mebibytes(m->held_bytes),
           mebibytes(facts->pinned_host_bytes), (long long)facts->cache_hits,
           (long long)facts->cache_misses, mebibytes(facts->cache_bytes_moved),
           mebibytes(facts->bytes_sent), facts->flop_imbalance);
    printf("\t%.1f\t%.1f\n", 1e-6 * (double)facts->swept_host_bytes / m->ms[PHASE_SOLVE],
           device_link_rate());
    fflush(stdout);
}

static bool read_setup(const char *setup, option_list *options, bool *is_peer, failure *why) {
    char words[MOST_OPTIONS * OPTION_SIZE];
    snprintf(words, sizeof words, "%s", setup);
    for (const char *word = strtok(words, "+"); word; word = strtok(NULL, "+")) {
        if (strcmp(word, "cudss") == 0) {
            *is_peer = true;
        } else if (strcmp(word, "lru") == 0) {
            options->eviction = evict_least_recently_used;
        } else if (strcmp(word, "uncached") == 0) {
            options->eviction = evict_at_once;
        } else if (strcmp(word, "default") != 0 && !option_list_add(options, word, why)) {
            return false;
        }
    }
    return true;
}

/* As Caracal reads it. */
static int64_t limit_among(const option_list *options) {
    caracal_solver *s = caracal_create(NULL);
    for (int i = 0; i < options->count; i++) {
        caracal_set(s, options->names[i], options->values[i]);
    }
    int64_t limit = s ? s->context.options.memory_limit : 0;
    caracal_destroy(s);
    return limit;
}

static bool measure_setup(bench *b, const char *setup, failure *why) {
    option_list options = {0};
    bool is_peer = false;
    if (!read_setup(setup, &options, &is_peer, why) ||
        (is_peer && !b->has_peer && !peer_start(why))) {
        return false;
    }
    b->has_peer |= is_peer;
    contender c = is_peer ? contender_cudss(PEER_NO_MATCHING, 1e-12) : contender_caracal(&options);
    option_list defaults = {0};
    contender unlimited = is_peer ? c : contender_caracal(&defaults);
    if (!warm_up(&unlimited, b->w.a.is_complex, why)) {
        return false;
    }
    peer_limit_memory(is_peer ? limit_among(&options) : 0);
    c.skips_many = true;
    measurement m = measure(&c, &b->w);
    peer_limit_memory(0);
    if (m.verdict == VERDICT_FAILED) {
        return failure_set(why, "%s", m.why.text);
    }
    b->default_ms = strcmp(setup, "default") == 0 ? m.ms[PHASE_REFACTOR] : b->default_ms;
    print_row(b, setup, &m);
    return m.verdict == VERDICT_OK || failure_set(why, "a wrong answer");
}

static bool run_setup(bench *b, const char *setup, failure *why) {
    static const char prediction[] = "predict=";
    if (strncmp(setup, prediction, strlen(prediction)) != 0) {
        return measure_setup(b, setup, why);
    }
    char *end = NULL;
    long devices = strtol(setup + strlen(prediction), &end, 10);
    if (*end || devices < 1 || devices > MOST_PREDICTED_DEVICES) {
        return failure_set(why, "predictions are for 1 to %d devices", MOST_PREDICTED_DEVICES);
    }
    if (!b->has_model) {
        model_plan_free(&b->model); /* what a failed attempt has left */
        b->has_model = model_plan_make(&b->w.a, &b->model, why);
    }
    return b->has_model && predict(&b->model, (int)devices, why);
}

int main(int argc, char **argv) {
    if (argc < 3 || argv[1][0] == '-') {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    bench b = {.default_ms = NAN};
    failure why;
    if (!workload_load(argv[1], &b.w, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return EXIT_FAILURE;
    }
    int exit_code = EXIT_SUCCESS;
    for (int i = 2; i < argc; i++) {
        if (!run_setup(&b, argv[i], &why)) {
            fprintf(stderr, "%s: %s\n", argv[i], why.text);
            exit_code = EXIT_FAILURE;
        }
    }
    peer_stop();
    model_plan_free(&b.model);
    workload_free(&b.w);
    return exit_code;
}
