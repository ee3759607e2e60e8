/* The matrix in pivot order: by lines for residuals, and by arrowheads for the fronts. */
#ifndef CRL_SYSTEM_H
#define CRL_SYSTEM_H

#include "../input/input.h"
#include "tree.h"

/* The factors have two sides of one shape: L, and U transposed. Rows of A go with L and columns
 * with U, so solving with the transpose just exchanges the sides. */
enum { CRL_L, CRL_U, CRL_SIDES };

/* Fronts are assembled and updated in square tiles of this order. */
enum { CRL_TILE = 64 };

/* A line with more entries than this many times the usual gets a thread block of its own. */
enum { CRL_LONG_LINE_FACTOR = 16 };

/* The rows or the columns of the permuted matrix. */
typedef struct crl_lines {
    int32_t *start; /* [n + 1] */
    int32_t *index;
    int32_t *entry; /* for columns, where each value stands among the rows'; NULL for rows */
    int32_t *long_line;
    int32_t long_lines;
    int32_t long_length; /* lines longer than this are long */
} crl_lines;

/* Where the value of a line's entry p stands. */
CRL_SHARED int32_t crl_entry_at(const crl_lines *lines, int32_t p) {
    return lines->entry ? lines->entry[p] : p;
}

/* A pivot's arrowhead is its column on side L and its row on side U. Side L also has the entries
 * above the diagonal within a diagonal block, so that it holds such blocks whole. */
typedef struct crl_arrowheads {
    int32_t *start;    /* [2 n + 1] the arrowhead of a side and pivot is at side * n + pivot */
    int32_t *of_entry; /* each entry's place among the arrowheads */
    int32_t *target;   /* by place: position * CRL_TILE + the pivot's position mod CRL_TILE */
} crl_arrowheads;

/* A row's entries before this column belong to side L. */
CRL_SHARED int32_t crl_block_end(const crl_tree *tree, int32_t front, int32_t row) {
    int32_t first = tree->first_pivot[front];
    return CRL_MIN(first + CRL_ROUND_UP(row - first + 1, CRL_BLOCK), tree->first_pivot[front + 1]);
}

/* Of an entry whose other line has that position in its pivot's front. */
CRL_SHARED int32_t crl_target_of_entry(int32_t position, int32_t pivot_position) {
    return position * CRL_TILE + pivot_position % CRL_TILE;
}

/* An outline lacks the arrays that have an item for each entry. A device fills in its own. */
typedef struct crl_system {
    int32_t n;
    int32_t entries;
    int32_t couplings;          /* of blocks; they are in no arrowhead, and have the last places */
    int32_t *place[CRL_SIDES];  /* the pivot order's index of each of the caller's rows, columns */
    crl_lines lines[CRL_SIDES]; /* rows; columns, once crl_add_columns has been called */
    int keeps_columns;          /* the factors must take the columns in the caller's order */
    crl_sources sources;
    crl_arrowheads arrowheads;
} crl_system;

/* Column order[k] and row row_of_col[order[k]] become the k-th. Free the system in any case. */
CRL_INTERNAL caracal_status crl_build_system(const crl_memory *mem, const crl_input *input,
                                             const int32_t *row_of_col, const int32_t *order,
                                             const crl_tree *tree, crl_system *system);
/* The same for an outline, whose arrowheads' starts are left to the caller. */
CRL_INTERNAL caracal_status crl_outline_system(const crl_memory *mem, const crl_input *input,
                                               const int32_t *row_of_col, const int32_t *order,
                                               crl_system *system);
CRL_INTERNAL caracal_status crl_add_columns(const crl_memory *mem, crl_system *system);
CRL_INTERNAL void crl_lines_free(const crl_memory *mem, crl_lines *lines);
CRL_INTERNAL void crl_system_free(const crl_memory *mem, crl_system *system);

/* The caller's number, from 0, of the row or column that is k-th in pivot order. Takes time n. */
CRL_INTERNAL int32_t crl_callers_index(const crl_system *system, int side, int32_t k);

#endif
