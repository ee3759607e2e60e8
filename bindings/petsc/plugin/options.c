/* Creates a factor's solver, with the -mat_caracal_ options from PETSc's database. */
#include "plugin.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static void log_line(void *F, const char *line) {
    PetscCallVoid(PetscInfo((Mat)F, "Caracal: %s\n", line));
}

/* The user's word decides. Without it, NCCL is used if no other option says where to solve. */
static PetscErrorCode connect_ranks(Mat F, PetscBool is_given, PetscBool wants_nccl) {
    factor_data *f = data_of(F);
    PetscObject object = (PetscObject)F;
    if (f->ranks == 1) {
        return PETSC_SUCCESS;
    }
    if (!is_given) {
        char backend[TEXT_SIZE] = "";
        PetscBool lists_devices = PETSC_FALSE;
        PetscCall(PetscOptionsGetString(object->options, object->prefix, "-mat_caracal_backend",
                                        backend, sizeof backend, NULL));
        PetscCall(PetscOptionsHasName(object->options, object->prefix, "-mat_caracal_devices",
                                      &lists_devices));
        wants_nccl = (PetscBool)(!lists_devices && strcmp(backend, "cpu") != 0);
    }
    if (wants_nccl && !f->nccl) {
        PetscCall(crl_petsc_open_nccl(f, is_given));
    }
    PetscCheck(f->nccl || !(is_given && wants_nccl), f->comm, PETSC_ERR_SUP,
               "-mat_caracal_nccl needs a Caracal with NCCL, and a GPU on every rank");
    f->is_gathered = !f->nccl;
    return f->is_gathered ? crl_petsc_learn_shares(f, F->rmap->n, &f->rows) : PETSC_SUCCESS;
}

/* Gives Caracal's word for a switch that is set in one of PETSc's ways, and else the value itself.
 * An option without a value is true. */
static const char *in_caracals_words(const char *name, const char *value) {
    static const char *const trues[] = {"", "true", "yes", "on", "1"};
    static const char *const falses[] = {"false", "no", "off", "0"};
    if (strcmp(name, "matching") != 0 && strcmp(name, "check") != 0) {
        return value;
    }
    for (size_t i = 0; i < sizeof trues / sizeof *trues; i++) {
        if (strcasecmp(value, trues[i]) == 0) {
            return "on";
        }
    }
    for (size_t i = 0; i < sizeof falses / sizeof *falses; i++) {
        if (strcasecmp(value, falses[i]) == 0) {
            return "off";
        }
    }
    return value;
}

/* Each of Caracal's options is one of PETSc's, but for two: the arrays are always on the host, and
 * PETSc needs each verdict at once. */
static PetscErrorCode read_solver_options(Mat F) {
    factor_data *f = data_of(F);
    caracal_status status = CARACAL_OK;
    char flag[TEXT_SIZE] = "";
    PetscOptionsBegin(f->comm, ((PetscObject)F)->prefix, "Caracal options", "Mat");
    for (int i = 0; status == CARACAL_OK && caracal_option_name(i); i++) {
        const char *name = caracal_option_name(i);
        char value[PETSC_MAX_PATH_LEN] = "";
        PetscBool is_given = PETSC_FALSE;
        if (strcmp(name, "memory") != 0 && strcmp(name, "asynchronous") != 0) {
            snprintf(flag, sizeof flag, "-mat_caracal_%s", name);
            PetscCall(PetscOptionsString(flag, "See caracal_options in caracal.h", "caracal_set",
                                         "default", value, sizeof value, &is_given));
        }
        if (is_given) {
            status = caracal_set(f->solver, name, in_caracals_words(name, value));
        }
    }
    PetscOptionsEnd();
    if (status != CARACAL_OK) {
        char message[TEXT_SIZE] = "";
        snprintf(message, sizeof message, "%s", caracal_message(f->solver));
        caracal_destroy(f->solver);
        f->solver = NULL;
        SETERRQ(f->comm, PETSC_ERR_ARG_WRONG, "%s: %s", flag, message);
    }
    return PETSC_SUCCESS;
}

/* This cannot be done as F is made, because F gets its prefix only afterwards. */
PetscErrorCode crl_petsc_open_solver(Mat F) {
    factor_data *f = data_of(F);
    if (f->solver) {
        return PETSC_SUCCESS;
    }
    PetscBool wants_nccl = PETSC_FALSE;
    PetscBool is_given = PETSC_FALSE;
    PetscOptionsBegin(f->comm, ((PetscObject)F)->prefix, "Caracal on several ranks", "Mat");
    PetscCall(PetscOptionsBool("-mat_caracal_nccl", "Solve on every rank's GPU (if each has one)",
                               "MatCaracalRegister", PETSC_TRUE, &wants_nccl, &is_given));
    PetscOptionsEnd();
    PetscCall(connect_ranks(F, is_given, wants_nccl));

    caracal_options options = caracal_defaults();
    options.memory = CARACAL_MEMORY_HOST;
    options.communicator = f->nccl;
    options.monitor.log = log_line;
    options.monitor.context = F;
    f->solver = caracal_create(&options);
    PetscCheck(f->solver, PETSC_COMM_SELF, PETSC_ERR_MEM, "Caracal: out of memory");
    return read_solver_options(F);
}
