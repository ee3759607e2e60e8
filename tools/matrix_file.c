#include "matrix_file.h"

#include <errno.h>
#include <string.h>

#include "file_entries.h"
#include "problems.h"

static bool read_either_format(file_entries *entries) {
    char *first_line = entries->text->line;
    if (!first_line) {
        return failure_set(entries->text->why, "the file is empty");
    }
    if (*text_skip_blanks(first_line) == '%') {
        return matrix_market_read(entries);
    }
    return harwell_boeing_read(entries);
}

bool matrix_file_read_stream(FILE *stream, matrix *a, failure *why) {
    text_reader text;
    file_entries entries = {.text = &text};
    memset(a, 0, sizeof *a);
    bool ok = text_open(&text, stream, why) && read_either_format(&entries) &&
              triplets_to_matrix(&entries.read, (int)entries.rows, (int)entries.cols, a, why);
    triplets_free(&entries.read);
    text_close(&text);
    return ok;
}

bool matrix_file_read(const char *path, matrix *a, failure *why) {
    if (strcmp(path, "-") == 0) {
        return matrix_file_read_stream(stdin, a, why);
    }
    FILE *stream = fopen(path, "rb");
    if (!stream) {
        memset(a, 0, sizeof *a);
        return failure_set(why, "cannot open: %s", strerror(errno));
    }
    bool ok = matrix_file_read_stream(stream, a, why);
    fclose(stream);
    return ok;
}

bool matrix_load(const char *name, matrix *a, failure *why) {
    return problem_exists(name) ? problem_make(name, a, why) : matrix_file_read(name, a, why);
}
