/* The choices that the dissections on the host and on a device both make. */
#ifndef CRL_RULES_H
#define CRL_RULES_H

#include "../src/base/types.h"

/* Where a vertex lies. No edge joins the left to the right. */
enum { CRL_LEFT, CRL_RIGHT, CRL_SEPARATOR };

/* A well-mixed function of x (the finalizer of Steele, Lea and Flood's SplitMix, 2014). */
CRL_SHARED uint64_t crl_scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* ---- The reduction ---- */

/* Vertices above this degree are dense. They join distant regions, which hides the separators. */
CRL_SHARED int64_t crl_dense_degree(int32_t n, int64_t edges) {
    return CRL_MAX(50, 40 * edges / n);
}

/* Of a vertex and its neighbours, in any order. */
CRL_SHARED uint64_t crl_hash_of_neighbourhood(int32_t v, const int32_t *neighbours, int64_t count) {
    uint64_t hash = crl_scramble((uint64_t)v + 1);
    for (int64_t k = 0; k < count; k++) {
        hash += crl_scramble((uint64_t)neighbours[k] + 1);
    }
    return hash;
}

/* Equal hashes are taken on trust: a collision could cost a little fill, and nothing else. */
CRL_SHARED int32_t crl_first_twin(const uint64_t *hash, int32_t v, const int32_t *neighbours,
                                  int64_t count) {
    int32_t twin = v;
    for (int64_t k = 0; k < count; k++) {
        if (neighbours[k] < twin && hash[neighbours[k]] == hash[v]) {
            twin = neighbours[k];
        }
    }
    return twin;
}

/* ---- Separators ---- */

/* Lower is better. At heart this is the sparsest cut's ratio, scaled to the separator's weight when
 * the parts are equal: a small separator repays some imbalance. Beyond about 2 : 1 the price rises
 * faster, and beyond 9 : 1 steeply, because the tree must stay shallow. */
CRL_SHARED double crl_separator_cost(const int32_t weight[3]) {
    double lighter = CRL_MIN(weight[CRL_LEFT], weight[CRL_RIGHT]) + 1e-3;
    double heavier = CRL_MAX(weight[CRL_LEFT], weight[CRL_RIGHT]) + 1e-3;
    double total = lighter + heavier + weight[CRL_SEPARATOR];
    double ratio = (weight[CRL_SEPARATOR] + 0.5) * total * total / (4 * lighter * heavier);
    double skew = (heavier - lighter) / total;
    double shortfall = heavier - 9 * lighter;
    return ratio * (1 + 2 * (skew * skew) * (skew * skew)) + (shortfall > 0 ? shortfall : 0);
}

/* Some graphs, such as cliques, have no separator worth the name. */
CRL_SHARED int crl_parts_are_fair(int32_t left, int32_t right, int32_t total) {
    return CRL_MIN(left, right) > total / 50;
}

/* How much of a part a band around the separator may hold, so that any cut in it leaves a fair
 * balance. */
CRL_SHARED int32_t crl_band_room(const int32_t weight[2], int side) {
    double both = weight[CRL_LEFT] + weight[CRL_RIGHT];
    return (int32_t)CRL_MAX(weight[side] - 0.3 * both, 0.1 * weight[side]);
}

/* ---- Landmarks ---- */

enum { CRL_MOST_LANDMARKS = 8 };

/* The least keys win: the vertices of least degree, which in a mesh are its corners. Ties are
 * broken at random. */
CRL_SHARED uint64_t crl_key_as_landmark(int32_t v, int64_t degree) {
    return (uint64_t)degree << 32 | (uint32_t)((uint32_t)v * 2654435761U);
}

#endif
