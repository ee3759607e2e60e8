/* The caracal program. docs/program.md is its manual. */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <errno.h>
#include <string.h>

#include "report.h"

enum { EXIT_OK, EXIT_NOT_OK, EXIT_USAGE };

static int refuse_arguments(job *j) {
    fprintf(stderr, "caracal: %s\nTry 'caracal --help'.\n", j->why.text);
    if (j->args.json) {
        j->status = caracal_status_name(CARACAL_INVALID_INPUT);
        report_json(stdout, j);
    }
    return EXIT_USAGE;
}

static int run_and_report(job *j) {
    FILE *stream = job_report_stream(j);
    bool ok = job_run(j);
    if (j->args.json) {
        report_json(stream, j);
    } else {
        report_text(stream, j);
    }
    if (ok) {
        return EXIT_OK;
    }
    bool json_has_stderr = j->args.json && stream == stderr;
    if (!json_has_stderr) {
        fflush(stream);
        fprintf(stderr, "caracal: %s: %s\n", j->culprit ? j->culprit : j->args.matrix, j->why.text);
    }
    return EXIT_NOT_OK;
}

static int obey(int count, char **words, job *j) {
    if (!arguments_read(count, words, j->solver, &j->args, &j->why)) {
        return refuse_arguments(j);
    }
    if (j->args.help) {
        arguments_print_help();
        return EXIT_OK;
    }
    if (j->args.version) {
        puts("caracal " CARACAL_VERSION);
        return EXIT_OK;
    }
    return run_and_report(j);
}

int main(int argc, char **argv) {
    job j = {0};
    caracal_options options = caracal_defaults();
    options.monitor = watcher_monitor(&j.watcher);
    j.solver = caracal_create(&options);
    int exit_code = obey(argc - 1, argv + 1, &j);
    if (exit_code == EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        fprintf(stderr, "caracal: cannot write to standard output: %s\n", strerror(errno));
        exit_code = EXIT_NOT_OK;
    }
    job_free(&j);
    return exit_code;
}
