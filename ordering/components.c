/* A depth-first search with a stack of its own, since a path may be as long as the matrix. */
#include "components.h"

/* A column on the path, and the next entry of its row to follow. */
typedef struct crl_path_step {
    int64_t entry;
    int32_t col;
    int32_t lowest; /* the earliest open column that it is known to reach */
} crl_path_step;

/* A column is open from its first visit until its component is complete. */
typedef struct crl_component_search {
    const crl_pattern *rows;
    const int32_t *row_of_col;
    int32_t *component;
    int32_t *place; /* among the open columns; -1 before that, and n after */
    int32_t *open;
    crl_path_step *path;
    int32_t opened;
    int32_t depth;
    int32_t components;
} crl_component_search;

static void crl_open_column(crl_component_search *search, int32_t col) {
    crl_path_step step = {search->rows->start[search->row_of_col[col]], col, search->opened};
    search->path[search->depth++] = step;
    search->place[col] = search->opened;
    search->open[search->opened++] = col;
}

/* A column that reaches no earlier open one closes a component: itself, and all opened since. */
static void crl_leave_column(crl_component_search *search) {
    crl_path_step step = search->path[--search->depth];
    if (step.lowest < search->place[step.col]) {
        int32_t *lowest = &search->path[search->depth - 1].lowest;
        *lowest = CRL_MIN(*lowest, step.lowest);
        return;
    }
    while (search->opened > step.lowest) {
        int32_t col = search->open[--search->opened];
        search->component[col] = search->components;
        search->place[col] = search->rows->n;
    }
    search->components++;
}

static void crl_search_components_from(crl_component_search *search, int32_t root) {
    const crl_pattern *rows = search->rows;
    crl_open_column(search, root);
    while (search->depth > 0) {
        crl_path_step *step = &search->path[search->depth - 1];
        int64_t end = rows->start[search->row_of_col[step->col] + 1];
        for (; step->entry < end && search->place[rows->index[step->entry]] >= 0; step->entry++) {
            step->lowest = CRL_MIN(step->lowest, search->place[rows->index[step->entry]]);
        }
        if (step->entry < end) {
            crl_open_column(search, rows->index[step->entry++]);
        } else {
            crl_leave_column(search);
        }
    }
}

CRL_INTERNAL int32_t crl_strong_components(const crl_memory *mem, const crl_pattern *rows,
                                           const int32_t *row_of_col, int32_t *component) {
    crl_component_search search = {rows, row_of_col, component, NULL, NULL, NULL, 0, 0, -1};
    search.place = CRL_NEW(mem, int32_t, rows->n);
    search.open = CRL_NEW(mem, int32_t, rows->n);
    search.path = CRL_NEW(mem, crl_path_step, rows->n);
    if (search.place && search.open && search.path) {
        search.components = 0;
        crl_fill(search.place, rows->n, -1);
        for (int32_t col = 0; col < rows->n; col++) {
            if (search.place[col] < 0) {
                crl_search_components_from(&search, col);
            }
        }
    }
    crl_free(mem, search.place);
    crl_free(mem, search.open);
    crl_free(mem, search.path);
    return search.components;
}
