/* A libFuzzer target for the matrix readers. docs/program.md has the command that runs it. */
#define _POSIX_C_SOURCE 200809L

#include <stdlib.h>

#include "../tools/matrix_file.h"

static bool is_well_formed(const matrix *a) {
    for (int i = 0; i < a->rows; i++) {
        int previous = -1;
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            if (a->col[e] <= previous || a->col[e] >= a->cols) {
                return false;
            }
            previous = a->col[e];
        }
    }
    return a->row_start[0] == 0;
}

/* Any input gives either a sound matrix, or a cause and no matrix. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *stream = fmemopen((void *)data, size, "r");
    if (!stream) {
        return 0;
    }
    matrix a;
    failure why = {""};
    bool was_read = matrix_file_read_stream(stream, &a, &why);
    if (was_read ? !is_well_formed(&a) : !why.text[0] || a.row_start) {
        abort();
    }
    matrix_free(&a);
    fclose(stream);
    return 0;
}
