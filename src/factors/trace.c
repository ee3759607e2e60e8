/* A factorization's timeline, one track a stream, in the Trace Event format that Perfetto opens. */
#include "factors.h"

#include <stdio.h>

static const char *crl_launch_name(const crl_plan *plan, const crl_launch *launch) {
    static const char *const update_names[] = {"assemble panels", "assemble panels",
                                               "assemble and update", "update", "update panels"};
    switch (launch->kind) {
    case CRL_LAUNCH_SMALL:
        return "small fronts";
    case CRL_LAUNCH_PANEL:
        return "factor panels";
    case CRL_LAUNCH_GEMM:
        return "gemm";
    default:
        return update_names[plan->update_task[launch->first_task].start];
    }
}

/* Times are printed from whole nanoseconds, so that no locale can turn the point into a comma. */
static void crl_write_microseconds(FILE *file, const char *key, double microseconds) {
    long long nanoseconds = (long long)(1e3 * CRL_MAX(microseconds, 0.0));
    fprintf(file, "\"%s\":%lld.%03lld,", key, nanoseconds / 1000, nanoseconds % 1000);
}

static void crl_write_trace(FILE *file, const crl_plan *plan, const crl_interval *times) {
    static const char *const urgencies[] = {"urgent", "soon", "whenever"};
    double origin = DBL_MAX;
    for (int64_t l = 0; l < plan->launches; l++) {
        origin = CRL_MIN(origin, times[l].start);
    }
    fprintf(file, "{\"traceEvents\":[\n");
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        fprintf(file,
                "%s{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":%d,\"args\":{\"name\":"
                "\"stream %d (%s)\"}}",
                stream ? ",\n" : "", stream + 1, stream,
                urgencies[stream / CRL_STREAMS_PER_URGENCY]);
    }
    for (int64_t l = 0; l < plan->launches; l++) {
        const crl_launch *launch = &plan->launch[l];
        fprintf(file, ",\n{\"ph\":\"X\",\"name\":\"%s\",\"pid\":1,\"tid\":%d,",
                crl_launch_name(plan, launch), launch->stream + 1);
        crl_write_microseconds(file, "ts", times[l].start - origin);
        crl_write_microseconds(file, "dur", times[l].end - times[l].start);
        fprintf(file,
                "\"args\":{\"level\":%d,\"tasks\":%d,\"blocks\":%d,\"flops\":%.0f,\"values\":%.0f,"
                "\"order\":%d}}",
                launch->level, launch->tasks, launch->blocks, launch->flops, launch->values_moved,
                launch->kind == CRL_LAUNCH_SMALL ? CRL_SMALL_ORDER(launch->size_class) : 0);
    }
    fprintf(file, "\n]}\n");
}

CRL_INTERNAL caracal_status crl_factor_with_trace(crl_context *ctx, crl_factors *f) {
    const crl_plan *plan = &f->plan;
    crl_interval *times = CRL_NEW_ZEROED(&ctx->mem, crl_interval, plan->launches);
    /* The staged values need their verdict even if there is no room to time them. */
    crl_run_factor(ctx, f, times, HUGE_VAL);
    if (!times) {
        return CARACAL_OUT_OF_MEMORY;
    }
    FILE *file = fopen(ctx->options.trace, "w");
    int has_failed = !file;
    if (file) {
        crl_write_trace(file, plan, times);
        has_failed = ferror(file);
        has_failed |= fclose(file) != 0;
    }
    crl_free(&ctx->mem, times);
    if (has_failed) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "the trace could not be written to \"%.200s\"", ctx->options.trace);
    }
    return CARACAL_OK;
}
