/* Simulated devices on the CPU. Their steps run one by one, on the calling thread. */
#include "transport.h"

static caracal_status crl_simulated_open(crl_transport *transport, const crl_team_request *request,
                                         crl_message *message) {
    (void)transport;
    if (request->options->communicator) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "a communicator needs the GPU, and a build with CARACAL_CUDA and "
                        "CARACAL_NCCL");
    }
    return CARACAL_OK;
}

enum { CRL_PINNED_ALIGNMENT = 256 };

/* The byte before the memory says how many more were skipped to align it. */
static void *crl_simulated_allocate(crl_transport *transport, size_t bytes,
                                    crl_page_toucher *touch) {
    (void)touch;
    int64_t blocks = (int64_t)(bytes / CRL_PINNED_ALIGNMENT) + 2;
    unsigned char *first =
        (unsigned char *)crl_alloc(&transport->mem, blocks, CRL_PINNED_ALIGNMENT);
    if (!first) {
        return NULL;
    }
    size_t skipped = CRL_PINNED_ALIGNMENT - 1 - (uintptr_t)first % CRL_PINNED_ALIGNMENT;
    first[skipped] = (unsigned char)skipped;
    return first + skipped + 1;
}

static void crl_simulated_release(crl_transport *transport, void *memory) {
    unsigned char *mark = (unsigned char *)memory - 1;
    crl_free(&transport->mem, mark - *mark);
}

static caracal_status crl_simulated_run(crl_transport *transport, const crl_run_request *request,
                                        crl_message *message) {
    (void)message;
    for (int64_t index = 0; index < request->schedule->steps; index++) {
        const crl_step *step = &request->schedule->step[index];
        if (step->action == CRL_DO_WORK) {
            request->worker(request->context, step, NULL);
        } else if (crl_is_copy(step)) {
            memmove(crl_locate_address(&transport->team, request->buffers, step->to),
                    crl_locate_address(&transport->team, request->buffers, step->from),
                    (size_t)step->bytes);
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL const crl_transport_ops *crl_simulated_transport(void) {
    static const crl_transport_ops ops = {crl_simulated_open,
                                          crl_simulated_allocate,
                                          crl_simulated_release,
                                          crl_simulated_run,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL};
    return &ops;
}
