/* A plan for a dynamic scheduler: Caracal's own tasks, but no launch serves two fronts. */
#ifndef BENCH_FRONT_PLAN_H
#define BENCH_FRONT_PLAN_H

#include "../src/calls/solver.h"

/* Replaces the plan of an analyzed solver. Level f of the new one is front f, whose launches are
 * consecutive and must run in their order. A front may start as soon as its children have ended,
 * whatever else is running. The solver must have been opened without a graph.
 *
 * The launches for the BLAS take the streams in turn, so that the executor gives a workspace to
 * each of those launches, or else to every stream. */
caracal_status front_plan_install(caracal_solver *s);

#endif
