/* The parts of the parallel dissection. Each enqueues steps for all pieces of a depth, and leaves
 * its results on the runner's stack. */
#ifndef CRL_PIECES_H
#define CRL_PIECES_H

#include "../graph.h"
#include "jobs.h"

/* Pieces are larger than leaves, but for the core itself. */
static inline int32_t crl_most_pieces(int32_t n) {
    return 1 + n / CRL_MASK_VERTICES;
}

/* ---- pieces.c ---- */

/* Arrays for any pieces with n vertices and that many edges in all. It starts as one piece. */
CRL_INTERNAL crl_pieces crl_stack_pieces(crl_runner *runner, int32_t n, int32_t edges);
/* Fills in the weights and the lists of job->to, which have their room. */
CRL_INTERNAL void crl_copy_edges(crl_runner *runner, const crl_copy_job *job);
/* Gives every vertex of job->copy.from a place, and makes job->copy.to the parts that go on. */
CRL_INTERNAL void crl_split_pieces(crl_runner *runner, crl_split_job *job);

/* ---- core.c ---- */

/* The graph is on the device. Its core becomes job->copy.to. */
CRL_INTERNAL void crl_reduce_to_core(crl_runner *runner, const crl_graph *graph, int32_t edges,
                                     crl_reduce_job *job);
/* Its last step, which fills in the core's arrays. */
CRL_INTERNAL void crl_copy_core(crl_runner *runner, const crl_reduce_job *job);
/* Brings back the graph's order, given each place in the core's and that many uncut pieces. */
CRL_INTERNAL caracal_status crl_expand_core(const crl_memory *mem, crl_runner *runner,
                                            crl_reduce_job *job, int32_t uncut, int32_t *order);

/* ---- cuts.c ---- */

/* The winners are still to be chosen. `spare` has room for the graph, and is overwritten. */
CRL_INTERNAL crl_candidates crl_cut_pieces(crl_runner *runner, const crl_pieces *graph,
                                           const crl_pieces *spare, uint64_t seed);

/* ---- flow.c ---- */

CRL_INTERNAL void crl_choose_winners(crl_runner *runner, crl_candidates *candidates);
/* Replaces each winner by the smallest separator in a band around it, if that costs less. The
 * other candidates are lost. */
CRL_INTERNAL void crl_refine_winners(crl_runner *runner, crl_candidates *candidates);

/* ---- distances.c ---- */

/* Chooses landmarks in each piece, and fills in the job's `distance`, which has its room. */
CRL_INTERNAL void crl_measure_distances(crl_runner *runner, const crl_pieces *graph,
                                        crl_landmark_job *job);
/* Fills in the job's `level_set`, from distances that were measured at this depth or above. */
CRL_INTERNAL void crl_find_level_sets(crl_runner *runner, const crl_pieces *graph,
                                      crl_landmark_job *job);

#endif
