/* Heavy-edge coarsening (Urschel, Xu, Hu and Zikatanov, 2015): each vertex joins the neighbour to
 * which it is tied most strongly. Unlike a matching, the choices are independent of each other, so
 * every loop over edges runs on threads and still gives one result. */
#include "subgraph.h"

typedef struct crl_coarsening {
    const crl_worker *worker;
    const crl_subgraph *fine;
    crl_subgraph *coarse;
    int32_t heaviest;
    uint32_t seed;
    int chunks;
    int32_t *group;
    int32_t *choice;                  /* the neighbour that each fine vertex would join, or -1 */
    int32_t *members;                 /* the fine vertices, by group */
    int32_t *group_start;             /* in members */
    int64_t offset[CRL_MOST_CHUNKS];  /* of each chunk's coarse lists */
    int64_t written[CRL_MOST_CHUNKS]; /* their total length, or -1 for lack of memory */
} crl_coarsening;

/* Dividing strength by weight keeps the groups round and alike; a little noise breaks the ties. */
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

static inline int32_t crl_coarsening_new_group(const crl_coarsening *step) {
    int32_t group = step->coarse->n++;
    step->coarse->weight[group] = 0;
    step->group_start[group] = 0;
    return group;
}

/* Once a vertex is placed, its choice is the group that its followers get. Until the members are
 * listed, group_start counts them. */
static inline void crl_coarsening_join(const crl_coarsening *step, int32_t v, int32_t group) {
    step->group[v] = group;
    step->choice[v] = group;
    step->group_start[group]++;
    step->coarse->weight[group] += step->fine->weight[v];
}

/* Vertices whose chosen group is full, such as the leaves of a star, gather in a group beside it;
 * so do vertices without neighbours. Otherwise such graphs would not shrink. */
static void crl_coarsening_form_groups(crl_coarsening *step) {
    const crl_subgraph *fine = step->fine;
    const int32_t *weight = step->coarse->weight;
    int32_t isolated = -1;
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
            if (fine->weight[u] <= room) {
                crl_coarsening_join(step, u, group);
            }
            continue;
        }
        int32_t *open = u >= 0 ? &step->choice[u] : &isolated;
        if (*open < 0 || weight[*open] > room) {
            *open = crl_coarsening_new_group(step);
        }
        crl_coarsening_join(step, v, *open);
    }
}

static void crl_coarsening_list_members(const crl_coarsening *step) {
    int32_t *start = step->group_start;
    for (int32_t group = 1; group < step->coarse->n; group++) {
        start[group] += start[group - 1];
    }
    start[step->coarse->n] = step->fine->n;
    for (int32_t v = step->fine->n - 1; v >= 0; v--) {
        step->members[--start[step->group[v]]] = v;
    }
}

/* Writes the edges that leave a group from position `at`, duplicates and all; returns their end. */
static int64_t crl_coarsening_gather(const crl_coarsening *step, int32_t group, int64_t at) {
    const crl_subgraph *fine = step->fine;
    int32_t *adjacent = step->coarse->adjacent;
    float *strength = step->coarse->strength;
    for (int32_t k = step->group_start[group]; k < step->group_start[group + 1]; k++) {
        crl_subgraph_fetch_ahead(fine, step->members + k, fine->n - k);
        int32_t v = step->members[k];
        int64_t end = fine->end[v];
        for (int64_t p = fine->begin[v]; p < end; p++) {
            int32_t other = step->group[fine->adjacent[p]];
            adjacent[at] = other;
            strength[at] = fine->strength ? fine->strength[p] : 1;
            at += other != group;
        }
    }
    return at;
}

/* Sums the duplicates in a list and returns its new end. `sum` is zero before and after. */
static int64_t crl_coarsening_merge(const crl_subgraph *coarse, int64_t begin, int64_t end,
                                    float *sum) {
    int64_t at = begin;
    for (int64_t p = begin; p < end; p++) {
        int32_t other = coarse->adjacent[p];
        float before = sum[other];
        sum[other] = before + coarse->strength[p];
        coarse->adjacent[at] = other;
        at += before <= 0;
    }
    for (int64_t p = begin; p < at; p++) {
        coarse->strength[p] = sum[coarse->adjacent[p]];
        sum[coarse->adjacent[p]] = 0;
    }
    return at;
}

static void crl_coarsening_contract(void *context, int64_t chunk, int worker) {
    crl_coarsening *step = (crl_coarsening *)context;
    crl_scratch *scratch = &step->worker->team[worker];
    crl_scratch_mark mark = scratch->top;
    const crl_subgraph *coarse = step->coarse;
    float *sum = CRL_PUSH(scratch, float, coarse->n);
    step->written[chunk] = -1;
    if (!sum) {
        return;
    }
    memset(sum, 0, (size_t)coarse->n * sizeof *sum);
    int64_t at = step->offset[chunk];
    int32_t stop = crl_chunk_start(coarse->n, step->chunks, chunk + 1);
    for (int32_t group = crl_chunk_start(coarse->n, step->chunks, chunk); group < stop; group++) {
        coarse->begin[group] = at;
        at = crl_coarsening_merge(coarse, at, crl_coarsening_gather(step, group, at), sum);
        coarse->end[group] = at;
    }
    step->written[chunk] = at - step->offset[chunk];
    scratch->top = mark;
}

/* Leaves the most that a chunk can write as the offset of the next. */
static void crl_coarsening_bound(void *context, int64_t chunk, int worker) {
    crl_coarsening *step = (crl_coarsening *)context;
    int32_t first = step->group_start[crl_chunk_start(step->coarse->n, step->chunks, chunk)];
    int32_t stop = step->group_start[crl_chunk_start(step->coarse->n, step->chunks, chunk + 1)];
    int64_t edges = 0;
    (void)worker;
    for (int32_t k = first; k < stop; k++) {
        edges += step->fine->end[step->members[k]] - step->fine->begin[step->members[k]];
    }
    step->offset[chunk + 1] = edges;
}

static void crl_coarsening_place_chunks(crl_coarsening *step) {
    step->offset[0] = 0;
    if (step->chunks > 1) {
        crl_team_for(step->chunks - 1, crl_coarsening_bound, step);
    }
    for (int chunk = 1; chunk < step->chunks; chunk++) {
        step->offset[chunk] += step->offset[chunk - 1];
    }
}

CRL_INTERNAL int crl_coarsen(const crl_worker *worker, const crl_subgraph *fine, int32_t heaviest,
                             uint32_t seed, int32_t *group, crl_subgraph *coarse) {
    crl_scratch *scratch = worker->scratch;
    crl_subgraph_push(scratch, fine->n, fine->edges, coarse);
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
    step.members = CRL_PUSH(scratch, int32_t, fine->n);
    step.group_start = CRL_PUSH(scratch, int32_t, (int64_t)fine->n + 1);
    if (scratch->failed) {
        return 0;
    }
    if (step.chunks > 1) { /* a lone thread chooses later, and only for those that need it */
        crl_team_for(step.chunks, crl_coarsening_choose, &step);
    }
    crl_coarsening_form_groups(&step);
    crl_coarsening_list_members(&step);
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
