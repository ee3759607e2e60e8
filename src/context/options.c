/* Options by name: one table serves caracal_set, the checks, the program and the bindings. */
#include "context.h"

#include <ctype.h>
#include <stdio.h>

enum {
    CRL_OPTION_WORD,
    CRL_OPTION_THREADS,
    CRL_OPTION_TOLERANCE,
    CRL_OPTION_SECONDS,
    CRL_OPTION_BYTES,
    CRL_OPTION_PATH, /* these two are not one number */
    CRL_OPTION_DEVICES
};
enum { CRL_MOST_WORDS = 6, CRL_MOST_THREADS = 1024 };

typedef struct crl_option {
    const char *name;
    int kind;
    size_t offset;
    const char *words[CRL_MOST_WORDS]; /* by value */
} crl_option;

#define CRL_OPTION(field, kind) #field, kind, offsetof(caracal_options, field)

static const crl_option crl_options[] = {
    {CRL_OPTION(backend, CRL_OPTION_WORD), {"auto", "cpu", "gpu"}},
    {CRL_OPTION(ordering, CRL_OPTION_WORD), {"auto", "amd", "colamd", "nd", "natural"}},
    {CRL_OPTION(matching, CRL_OPTION_WORD), {"auto", "on", "off"}},
    {CRL_OPTION(threads, CRL_OPTION_THREADS), {NULL}},
    {CRL_OPTION(check, CRL_OPTION_WORD), {"auto", "on", "off"}},
    {CRL_OPTION(asynchronous, CRL_OPTION_WORD), {"auto", "on", "off"}},
    {CRL_OPTION(memory, CRL_OPTION_WORD), {"auto", "host", "device"}},
    {CRL_OPTION(ladder, CRL_OPTION_WORD), {"auto", "refine", "gmres", "repivot", "replan", "host"}},
    {CRL_OPTION(tolerance, CRL_OPTION_TOLERANCE), {NULL}},
    {CRL_OPTION(trace, CRL_OPTION_PATH), {NULL}},
    {CRL_OPTION(memory_limit, CRL_OPTION_BYTES), {NULL}},
    {CRL_OPTION(devices, CRL_OPTION_DEVICES), {NULL}},
    {CRL_OPTION(precision, CRL_OPTION_WORD), {"double", "mixed"}},
    {CRL_OPTION(timeout, CRL_OPTION_SECONDS), {NULL}},
    {CRL_OPTION(factorization, CRL_OPTION_WORD), {"auto", "lu", "ldl", "cholesky"}}};

CARACAL_API caracal_options caracal_defaults(void) {
    caracal_options options;
    memset(&options, 0, sizeof options);
    return options;
}

CARACAL_API const char *caracal_option_name(int index) {
    return index >= 0 && index < CRL_COUNT_OF(crl_options) ? crl_options[index].name : NULL;
}

static const crl_option *crl_find_option(const char *name) {
    for (int i = 0; i < CRL_COUNT_OF(crl_options); i++) {
        if (strcmp(crl_options[i].name, name) == 0) {
            return &crl_options[i];
        }
    }
    return NULL;
}

CRL_INTERNAL const char *crl_option_word(const char *name, int value) {
    return crl_find_option(name)->words[value];
}

static int crl_option_allows(const crl_option *option, double value) {
    switch (option->kind) {
    case CRL_OPTION_WORD:
        return value >= 0 && value < (double)CRL_MOST_WORDS && option->words[(int)value];
    case CRL_OPTION_THREADS:
        return value >= 0 && value <= (double)CRL_MOST_THREADS && value == floor(value);
    case CRL_OPTION_BYTES:
        return value >= 0 && value <= 1e18 && (value == 0 || value >= 1);
    case CRL_OPTION_SECONDS:
        return value >= 0 && value <= 1e9;
    default:
        return value >= 0 && value < 1;
    }
}

static int crl_is_real_option(const crl_option *option) {
    return option->kind == CRL_OPTION_TOLERANCE || option->kind == CRL_OPTION_SECONDS;
}

static double crl_option_value(const caracal_options *options, const crl_option *option) {
    const void *field = (const char *)options + option->offset;
    if (option->kind == CRL_OPTION_BYTES) {
        return (double)*(const int64_t *)field;
    }
    return crl_is_real_option(option) ? *(const double *)field : *(const int32_t *)field;
}

static caracal_status crl_refuse_value(crl_context *ctx, const crl_option *option,
                                       const char *value) {
    char wanted[96] = "a number from 0 to below 1";
    if (option->kind == CRL_OPTION_THREADS) {
        snprintf(wanted, sizeof wanted, "a whole number from 0 to %d", CRL_MOST_THREADS);
    } else if (option->kind == CRL_OPTION_SECONDS) {
        snprintf(wanted, sizeof wanted, "a number of seconds from 0 to 1e9");
    } else if (option->kind == CRL_OPTION_BYTES) {
        snprintf(wanted, sizeof wanted,
                 "a number of bytes up to 1e18, such as 500000, 512MiB or 4GB");
    } else if (option->kind == CRL_OPTION_DEVICES) {
        snprintf(wanted, sizeof wanted, "up to %d numbers of devices, such as 0,1",
                 CARACAL_MOST_DEVICES);
    }
    for (int i = 0, length = 0; i < CRL_MOST_WORDS && option->words[i]; i++) {
        length += snprintf(wanted + length, sizeof wanted - (size_t)length, "%s%s",
                           i == 0 ? "one of " : ", ", option->words[i]);
    }
    return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                    "the option %s is \"%.80s\", but must be %s", option->name, value, wanted);
}

CRL_INTERNAL caracal_status crl_check_options(crl_context *ctx) {
    const caracal_options *options = &ctx->options;
    for (int i = 0; i < CRL_COUNT_OF(crl_options); i++) {
        const crl_option *option = &crl_options[i];
        if (option->kind >= CRL_OPTION_PATH) {
            continue;
        }
        double value = crl_option_value(options, option);
        if (!crl_option_allows(option, value)) {
            char text[32];
            snprintf(text, sizeof text, "%g", value);
            return crl_refuse_value(ctx, option, text);
        }
    }
    if (!options->allocator.allocate != !options->allocator.release ||
        !options->device_allocator.allocate != !options->device_allocator.release) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "an allocator has only one of its hooks, allocate and release");
    }
    if (options->reserved_word != 0 ||
        !crl_all_zero(options->reserved, CRL_COUNT_OF(options->reserved))) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "the options' reserved fields are not 0");
    }
    return CARACAL_OK;
}

CRL_INTERNAL double crl_tolerance_for(const caracal_options *options, int type) {
    if (options->tolerance > 0) {
        return options->tolerance;
    }
    return crl_is_single(type) ? 5e-6 : 1e-14;
}

/* Makes options.trace a copy of `path`, or NULL for an empty one. */
static caracal_status crl_keep_trace_path(crl_context *ctx, const char *path) {
    size_t bytes = strlen(path) + 1;
    char *copy = NULL;
    if (path[0]) {
        copy = CRL_NEW(&ctx->mem, char, (int64_t)bytes);
        if (!copy) {
            return CARACAL_OUT_OF_MEMORY;
        }
        memcpy(copy, path, bytes);
    }
    crl_free(&ctx->mem, (void *)ctx->options.trace);
    ctx->options.trace = copy;
    return CARACAL_OK;
}

/* The bytes in a unit, or -1. A letter alone is a power of two, as it is for Slurm and Docker. */
static double crl_unit_bytes(const char *unit) {
    static const char prefixes[] = "KMGT";
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = prefix ? unit + 1 : unit;
    int is_decimal = strcmp(rest, "B") == 0;
    if (*rest && !is_decimal && !(prefix && strcmp(rest, "iB") == 0)) {
        return -1;
    }
    return pow(is_decimal ? 1000 : 1024, prefix ? (double)(prefix - prefixes + 1) : 0);
}

/* An empty list is the default. */
static caracal_status crl_set_devices(crl_context *ctx, const crl_option *option,
                                      const char *text) {
    int32_t devices[CARACAL_MOST_DEVICES] = {0};
    int32_t count = 0;
    for (const char *next = text; *next; count++) {
        char *end = NULL;
        long device = strtol(next, &end, 10);
        int goes_on = end[0] == ',' && end[1];
        if (end == next || (*end && !goes_on) || device < 0 || device > INT16_MAX ||
            count == CARACAL_MOST_DEVICES) {
            return crl_refuse_value(ctx, option, text);
        }
        devices[count] = (int32_t)device;
        next = end + goes_on;
    }
    memcpy(ctx->options.devices, devices, sizeof devices);
    ctx->options.device_count = count;
    return CARACAL_OK;
}

/* A value that no option allows, for text that is neither a word nor a number. */
static double crl_parse_value(const crl_option *option, const char *text) {
    for (int i = 0; i < CRL_MOST_WORDS && option->words[i]; i++) {
        if (strcmp(option->words[i], text) == 0) {
            return i;
        }
    }
    char *end = NULL;
    double value = strtod(text, &end);
    if (option->kind == CRL_OPTION_BYTES && end != text && crl_unit_bytes(end) > 0) {
        return value * crl_unit_bytes(end);
    }
    return option->kind == CRL_OPTION_WORD || end == text || *end ? -1 : value;
}

CRL_INTERNAL caracal_status crl_set_option(crl_context *ctx, const char *name, const char *text) {
    if (!name || !text) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "an option's name or value is NULL");
    }
    const crl_option *option = crl_find_option(name);
    if (!option) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "there is no option \"%.80s\"", name);
    }
    if (option->kind == CRL_OPTION_PATH) {
        return crl_keep_trace_path(ctx, text);
    }
    if (option->kind == CRL_OPTION_DEVICES) {
        return crl_set_devices(ctx, option, text);
    }
    double value = crl_parse_value(option, text);
    if (!crl_option_allows(option, value)) {
        return crl_refuse_value(ctx, option, text);
    }
    void *field = (char *)&ctx->options + option->offset;
    if (crl_is_real_option(option)) {
        *(double *)field = value;
    } else if (option->kind == CRL_OPTION_BYTES) {
        *(int64_t *)field = (int64_t)value;
    } else {
        *(int32_t *)field = (int32_t)value;
    }
    return CARACAL_OK;
}
