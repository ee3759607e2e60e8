/* The sorted rows of ../../input/input.c, from a view in any layout. */
#ifndef CRL_TRIPLET_STEPS_H
#define CRL_TRIPLET_STEPS_H

#include "../../base/step.h"
#include "jobs.h"

/* The compressed row or column that holds an entry, in the caller's base. */
CRL_STEP int64_t crl_line_of_entry(const caracal_matrix *A, int32_t p) {
    int64_t line = 0;
    for (int64_t count = A->rows; count > 1; count -= count / 2) {
        int64_t start = crl_index_at(A->start, A->start_type, line + count / 2) - A->base;
        line += start <= p ? count / 2 : 0;
    }
    return line + A->base;
}

CRL_STEP void crl_set_triplet(const crl_triplet_job *job, int32_t triplet, int64_t row,
                              int64_t col) {
    job->row[triplet] = (int32_t)row;
    job->col[triplet] = (int32_t)col;
    job->sorted.key[triplet] = (int32_t)col;
    job->sorted.value[triplet] = triplet;
}

CRL_STEP void crl_list_triplet(const crl_triplet_job *job, int32_t p) {
    const caracal_matrix *A = &job->view;
    int64_t row =
        A->format == CARACAL_CSR ? crl_line_of_entry(A, p) : crl_index_at(A->row, A->index_type, p);
    int64_t col =
        A->format == CARACAL_CSC ? crl_line_of_entry(A, p) : crl_index_at(A->col, A->index_type, p);
    if (crl_is_outside(A, row, A->rows) || crl_is_outside(A, col, A->cols) ||
        crl_breaks_triangle(A, row, col)) {
        *job->is_faulty = 1;
    } else if (A->symmetry == CARACAL_GENERAL) {
        crl_set_triplet(job, p, row - A->base, col - A->base);
    } else {
        crl_set_triplet(job, 2 * p, row - A->base, col - A->base);
        crl_set_triplet(job, 2 * p + 1, row == col ? A->rows : col - A->base, row - A->base);
    }
}

CRL_STEP void crl_key_by_row(const crl_triplet_job *job, int32_t k) {
    job->sorted.key[k] = job->row[job->sorted.value[k]];
}

CRL_STEP void crl_mark_first(const crl_triplet_job *job, int32_t k) {
    const crl_pairs *sorted = &job->sorted;
    job->is_first[k] = k == 0 || sorted->key[k] != sorted->key[k - 1] ||
                       job->col[sorted->value[k]] != job->col[sorted->value[k - 1]];
}

/* It has an item for the end of the last row too. */
CRL_STEP void crl_start_row(const crl_triplet_job *job, int32_t row) {
    int32_t last = crl_sorted_search(job->sorted.key, job->sorted.count, row - 1);
    int32_t first = last + (job->sorted.key[last] < row);
    job->rows.start[row] = job->is_first[first];
    if (row == job->rows.n) {
        *job->kept = first;
    }
}

CRL_STEP void crl_join_triplet(const crl_triplet_job *job, int32_t k) {
    int32_t triplet = job->sorted.value[k];
    int32_t entry = job->is_first[k];
    if (job->is_first[k + 1] > entry) {
        job->rows.index[entry] = job->col[triplet];
        job->sources.start[entry] = k;
    }
    int32_t mirrored = triplet % 2 ? ~(triplet / 2) : triplet / 2;
    job->sources.source[k] = job->view.symmetry == CARACAL_GENERAL ? triplet : mirrored;
}

#endif
