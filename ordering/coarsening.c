/* Heavy-edge coarsening (Urschel, Xu, Hu and Zikatanov, 2015): each vertex joins the neighbour to
 * which it is tied most strongly. Unlike a matching, the choices are independent of each other, so
 * every loop over edges runs on threads and still gives one result. */
#include "coarsening.h"

typedef struct crl_coarsening {
    const crl_worker *worker;
    const crl_subgraph *fine;
    crl_subgraph *coarse;
    int32_t heaviest;
    uint32_t seed;
    int chunks;
    int32_t *group;
    int32_t *choice;                     /* the neighbour that each fine vertex would join, or -1 */
    int32_t *first_member;               /* of each group */
    int32_t *next_member;                /* after each fine vertex, or -1 */
    int64_t offset[CRL_MOST_CHUNKS + 1]; /* of each chunk's coarse lists */
    int64_t written[CRL_MOST_CHUNKS];    /* their total length, or -1 for lack of memory */
} crl_coarsening;

/* Strength for weight keeps the groups round and alike; a little noise breaks the ties. */
static int32_t crl_coarsening_choice(const crl_subgraph *fine, int32_t v, uint32_t seed) {
    uint32_t salt = (uint32_t)crl_scramble(((uint64_t)seed << 32) + (uint32_t)v) | 1U;
    int32_t choice = -1;
    float best = 0;
    for (int64_t p = fine->begin[v]; p < fine->end[v]; p++) {
        int32_t u = fine->adjacent[p];
        float noise = (float)(int32_t)(0x1000000U + ((((uint32_t)u + seed) * salt) >> 12));
        float tie = (fine->strength ? fine->strength[p] : 1) * noise / (float)fine->weight[u];
        choice = tie > best ? u : choice;
        best = tie > best ? tie : best;
    }
    return choice;
}

static void crl_coarsening_choose(void *context, int64_t chunk, int worker) {
    const crl_coarsening *step = (const crl_coarsening *)context;
    int32_t stop = crl_chunk_start(step->fine->n, step->chunks, chunk + 1);
    (void)worker;
    for (int32_t v = crl_chunk_start(step->fine->n, step->chunks, chunk); v < stop; v++) {
        step->choice[v] = crl_coarsening_choice(step->fine, v, step->seed);
    }
}

static int32_t crl_coarsening_new_group(crl_coarsening *step) {
    int32_t group = step->coarse->n++;
    step->coarse->weight[group] = 0;
    step->coarse->end[group] = 0;
    step->first_member[group] = -1;
    return group;
}

/* Until the lists are written, coarse->end holds a bound on their lengths. */
static void crl_coarsening_join(crl_coarsening *step, int32_t v, int32_t group) {
    step->group[v] = group;
    step->next_member[v] = step->first_member[group];
    step->first_member[group] = v;
    step->coarse->weight[group] += step->fine->weight[v];
    step->coarse->end[group] += step->fine->end[v] - step->fine->begin[v];
}

/* Those turned away by a full group, such as the leaves of a star, gather in a group beside it; so
 * do vertices without neighbours. Otherwise such graphs would not shrink. */
static void crl_coarsening_form_groups(crl_coarsening *step) {
    const crl_subgraph *fine = step->fine;
    const int32_t *weight = step->coarse->weight;
    int32_t loners = -1;
    crl_fill(step->group, fine->n, -1);
    for (int32_t v = 0; v < fine->n; v++) {
        if (step->group[v] >= 0) {
            continue;
        }
        int32_t u = step->chunks > 1 ? step->choice[v] : crl_coarsening_choice(fine, v, step->seed);
        int32_t room = step->heaviest - fine->weight[v];
        if (u >= 0 && step->group[u] < 0) {
            int32_t group = crl_coarsening_new_group(step);
            crl_coarsening_join(step, v, group);
            step->choice[v] = group;
            if (fine->weight[u] <= room) {
                crl_coarsening_join(step, u, group);
                step->choice[u] = group;
            }
            continue;
        }
        /* Once a vertex is placed, its choice is the group that its followers get. */
        int32_t *open = u >= 0 ? &step->choice[u] : &loners;
        if (*open < 0 || weight[*open] > room) {
            *open = crl_coarsening_new_group(step);
        }
        step->choice[v] = *open;
        crl_coarsening_join(step, v, *open);
    }
}

/* Writes the list of one coarse vertex from position `at`, and returns its end. slot[g] is the
 * last position at which g was written. */
static int64_t crl_coarsening_merge_lists(const crl_coarsening *step, int32_t group, int64_t at,
                                          int64_t *slot) {
    const crl_subgraph *fine = step->fine;
    int32_t *adjacent = step->coarse->adjacent;
    float *strength = step->coarse->strength;
    /* Edges inside the group fall into a first entry, which is then left out. */
    int64_t begin = at;
    slot[group] = at;
    strength[at++] = 0;
    for (int32_t v = step->first_member[group]; v >= 0; v = step->next_member[v]) {
        int64_t end = fine->end[v];
        for (int64_t p = fine->begin[v]; p < end; p++) {
            int32_t other = step->group[fine->adjacent[p]];
            int64_t place = slot[other];
            int is_new = place < begin;
            place = is_new ? at : place;
            adjacent[at] = other;
            strength[at] = 0;
            strength[place] += fine->strength ? fine->strength[p] : 1;
            slot[other] = place;
            at += is_new;
        }
    }
    step->coarse->begin[group] = begin + 1;
    step->coarse->end[group] = at;
    return at;
}

static void crl_coarsening_contract(void *context, int64_t chunk, int worker) {
    crl_coarsening *step = (crl_coarsening *)context;
    crl_scratch *scratch = &step->worker->team[worker];
    crl_scratch_mark mark = scratch->top;
    int32_t n = step->coarse->n;
    int64_t *slot = CRL_PUSH(scratch, int64_t, n);
    step->written[chunk] = -1;
    if (!slot) {
        return;
    }
    memset(slot, -1, (size_t)n * sizeof *slot);
    int64_t at = step->offset[chunk];
    int32_t stop = crl_chunk_start(n, step->chunks, chunk + 1);
    for (int32_t group = crl_chunk_start(n, step->chunks, chunk); group < stop; group++) {
        at = crl_coarsening_merge_lists(step, group, at, slot);
    }
    step->written[chunk] = at - step->offset[chunk];
    scratch->top = mark;
}

static void crl_coarsening_place_chunks(crl_coarsening *step) {
    const crl_subgraph *coarse = step->coarse;
    int64_t at = 0;
    for (int chunk = 0; chunk < step->chunks; chunk++) {
        int32_t stop = crl_chunk_start(coarse->n, step->chunks, chunk + 1);
        step->offset[chunk] = at;
        for (int32_t g = crl_chunk_start(coarse->n, step->chunks, chunk); g < stop; g++) {
            at += coarse->end[g] + 1;
        }
    }
}

CRL_INTERNAL int crl_coarsen(const crl_worker *worker, const crl_subgraph *fine, int32_t heaviest,
                             uint32_t seed, int32_t *group, crl_subgraph *coarse) {
    crl_scratch *scratch = worker->scratch;
    crl_subgraph_push(scratch, fine->n, fine->edges + fine->n, coarse);
    coarse->strength = CRL_PUSH(scratch, float, coarse->edges);
    coarse->n = 0;
    coarse->edges = 0;
    coarse->total_weight = fine->total_weight;

    crl_scratch_mark mark = scratch->top;
    crl_coarsening step;
    step.worker = worker;
    step.fine = fine;
    step.coarse = coarse;
    step.heaviest = heaviest;
    step.seed = seed;
    step.chunks = crl_chunk_count(worker, fine);
    step.group = group;
    step.choice = CRL_PUSH(scratch, int32_t, fine->n);
    step.first_member = CRL_PUSH(scratch, int32_t, fine->n);
    step.next_member = CRL_PUSH(scratch, int32_t, fine->n);
    if (scratch->failed) {
        return 0;
    }
    if (step.chunks > 1) { /* a lone thread chooses later, and only for those that need it */
        crl_team_for(step.chunks, crl_coarsening_choose, &step);
    }
    crl_coarsening_form_groups(&step);
    crl_coarsening_place_chunks(&step);
    crl_team_for(step.chunks, crl_coarsening_contract, &step);
    scratch->top = mark;
    for (int chunk = 0; chunk < step.chunks; chunk++) {
        if (step.written[chunk] < 0) {
            return 0;
        }
        coarse->edges += step.written[chunk];
    }
    return 1;
}
