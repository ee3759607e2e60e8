/* Running a spread plan. Each device has a solver of its own, a member of the crew. The caller's is
 * the lead, and takes every decision; the others only hold arrays and run their steps.
 *
 * In one process the lead makes its followers itself. Among ranks, the caller's solver on rank 0 is
 * the lead, and those on the other ranks follow its commands until it ends the call. */
#ifndef CRL_CREW_H
#define CRL_CREW_H

#include "solver.h"

/* ---- placing.c ---- */

/* What the solver's memory would come to with the plan in hand. Here `type` is the factors'. */
CRL_INTERNAL int64_t crl_count_resident(caracal_solver *s, int type);
/* Gives the executor the plan in hand, and all the arrays that go with it. */
CRL_INTERNAL caracal_status crl_make_resident(caracal_solver *s, int type);

CRL_INTERNAL void crl_release_resident(caracal_solver *s);
CRL_INTERNAL size_t crl_vector_bytes(const caracal_solver *s, int32_t width);
/* CARACAL_INACCURATE means that they do not fit. */
CRL_INTERNAL caracal_status crl_place_wide_vectors(caracal_solver *s);

/* ---- crew.c ---- */

/* Replaces the plain plan in hand, which would take `plain_bytes`, by a spread one. */
CRL_INTERNAL caracal_status crl_prepare_crew(caracal_solver *s, const crl_target *target, int type,
                                             int64_t plain_bytes);
/* Makes the request's plan, unless it is in hand, and prepares this process's members for it. */
CRL_INTERNAL caracal_status crl_prepare_members(caracal_solver *s,
                                                const crl_spread_request *request);
/* Puts the spread plan, or that there is none, into the results. */
CRL_INTERNAL void crl_describe_spread(caracal_solver *s);
CRL_INTERNAL void crl_dismiss_followers(caracal_solver *s);
CRL_INTERNAL caracal_status crl_widen_members(caracal_solver *s);

/* ---- run.c ---- */

/* The solver of a device of this process. */
CRL_INTERNAL caracal_solver *crl_member(caracal_solver *s, int32_t device);
/* These two run this process's part of a schedule. */
CRL_INTERNAL void crl_run_factoring(caracal_solver *s);
CRL_INTERNAL void crl_run_sweeping(caracal_solver *s, int32_t width, int32_t side);

/* ---- commands.c ---- */

enum {
    CRL_COMMAND_END,
    CRL_COMMAND_MEASURE, /* the memory that is available */
    CRL_COMMAND_PREPARE,
    CRL_COMMAND_WIDEN,
    CRL_COMMAND_FACTOR,
    CRL_COMMAND_SWEEP
};

typedef struct crl_command {
    int32_t kind;
    int32_t width; /* these two are a sweep's */
    int32_t side;
    int32_t is_mixed;           /* these two are what to prepare for */
    crl_spread_request request; /* the lead's measure goes in its store_bytes */
} crl_command;

CRL_INTERNAL crl_command crl_command_to(int kind);
/* Has every member carry it out, in whichever process. Among ranks it waits for them all. */
CRL_INTERNAL caracal_status crl_give_command(caracal_solver *s, crl_command *command);
/* The lead ends a call with that status. Another rank obeys until then, and returns the lead's. */
CRL_INTERNAL caracal_status crl_conclude_call(caracal_solver *s, caracal_status status);

#endif
