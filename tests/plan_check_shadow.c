/* The order among launches, and the shadow of the store. */
#include "plan_check_shadow.h"

#include <stdio.h>

static int32_t *crl_shadow_clock(const crl_shadow *shadow, int32_t launch) {
    return shadow->ended + (int64_t)launch * CRL_STREAMS;
}

static void crl_shadow_follow(const crl_shadow *shadow, int32_t launch, int32_t earlier) {
    int32_t *clock = crl_shadow_clock(shadow, launch);
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        int32_t ended = stream == shadow->plan->launch[earlier].stream
                            ? earlier
                            : crl_shadow_clock(shadow, earlier)[stream];
        clock[stream] = CRL_MAX(clock[stream], ended);
    }
}

static caracal_status crl_shadow_follow_waits(const crl_shadow *shadow, int32_t l) {
    const crl_plan *plan = shadow->plan;
    const crl_launch *launch = &plan->launch[l];
    for (int32_t w = 0; w < launch->waits; w++) {
        int32_t earlier = plan->wait[launch->first_wait + w];
        if (earlier < 0 || earlier >= l) {
            return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                            "launch %d waits for launch %d, which is not issued before it", l,
                            earlier);
        }
        if (!plan->launch[earlier].is_awaited) {
            return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                            "launch %d waits for launch %d, which does not signal its end", l,
                            earlier);
        }
        crl_shadow_follow(shadow, l, earlier);
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_set_clocks(const crl_shadow *shadow) {
    const crl_plan *plan = shadow->plan;
    int32_t *last = crl_shadow_clock(shadow, (int32_t)plan->launches); /* a solve follows all */
    crl_fill(shadow->ended, (plan->launches + 1) * CRL_STREAMS, -1);
    for (int32_t l = 0; l < plan->launches; l++) {
        const crl_launch *launch = &plan->launch[l];
        if (launch->stream < 0 || launch->stream >= CRL_STREAMS || launch->first_wait < 0 ||
            launch->waits > plan->waits - launch->first_wait) {
            return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                            "launch %d has a stream or waits that do not exist", l);
        }
        CRL_TRY(crl_shadow_follow_waits(shadow, l));
        if (last[launch->stream] >= 0) {
            crl_shadow_follow(shadow, l, last[launch->stream]);
        }
        last[launch->stream] = l;
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_append(crl_shadow *shadow, crl_history history) {
    void *grown = crl_grow(shadow->mem, shadow->history, &shadow->history_room,
                           shadow->histories + 1, sizeof history);
    if (!grown) {
        return CARACAL_OUT_OF_MEMORY;
    }
    shadow->history = (crl_history *)grown;
    shadow->history[shadow->histories++] = history;
    return shadow->histories < INT32_MAX ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_shadow_start(const crl_memory *mem, const crl_plan *plan,
                                             crl_message *message, crl_shadow *shadow) {
    crl_history unwritten = {{CRL_HOLDS_NOTHING, -1, 0}, -1, -1, -1, -1, 0};
    memset(shadow, 0, sizeof *shadow);
    shadow->mem = mem;
    shadow->plan = plan;
    shadow->message = message;
    shadow->ended = CRL_NEW(mem, int32_t, (plan->launches + 1) * CRL_STREAMS);
    shadow->history_of_value = CRL_NEW_ZEROED(mem, int32_t, plan->store_values);
    if (!shadow->ended || !shadow->history_of_value) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_shadow_append(shadow, unwritten));
    return crl_shadow_set_clocks(shadow);
}

CRL_INTERNAL void crl_shadow_free(crl_shadow *shadow) {
    crl_free(shadow->mem, shadow->ended);
    crl_free(shadow->mem, shadow->history_of_value);
    crl_free(shadow->mem, shadow->history);
}

typedef struct crl_shadow_words {
    char text[96];
} crl_shadow_words;

static crl_shadow_words crl_shadow_user(const crl_shadow *shadow) {
    crl_shadow_words words = {"a solve"};
    if (shadow->launch < shadow->plan->launches) {
        snprintf(words.text, sizeof words.text, "launch %d", shadow->launch);
    }
    return words;
}

static crl_shadow_words crl_shadow_describe(crl_content content) {
    static const char *const kinds[] = {"", "unsolved panel", "factors", "update matrix"};
    crl_shadow_words words;
    snprintf(words.text, sizeof words.text, "front %d's %s at depth %d", content.front,
             kinds[content.kind], content.depth);
    return words;
}

/* `earlier` may be -1, for none. */
static caracal_status crl_shadow_check_order(const crl_shadow *shadow, int32_t earlier,
                                             const char *verb, int64_t offset) {
    if (earlier == shadow->launch) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "launch %d conflicts with itself at offset %lld", earlier,
                        (long long)offset);
    }
    if (earlier >= 0 &&
        crl_shadow_clock(shadow, shadow->launch)[shadow->plan->launch[earlier].stream] < earlier) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "launch %d is not ordered after launch %d, which %s offset %lld",
                        shadow->launch, earlier, verb, (long long)offset);
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_check_content(const crl_shadow *shadow, const crl_history *old,
                                               int use, crl_content content, int64_t offset) {
    int is_expected = old->content.kind == content.kind && old->content.front == content.front &&
                      (use == CRL_USE_SUBTRACT || old->content.depth == content.depth);
    if (use == CRL_USE_WRITE || is_expected) {
        return CARACAL_OK;
    }
    crl_shadow_words user = crl_shadow_user(shadow);
    crl_shadow_words expected = crl_shadow_describe(content);
    crl_shadow_words found = crl_shadow_describe(old->content);
    if (old->writer < 0) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s expects %s at offset %lld, which nothing has written", user.text,
                        expected.text, (long long)offset);
    }
    return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                    "%s expects %s at offset %lld, where launch %d left %s", user.text,
                    expected.text, (long long)offset, old->writer, found.text);
}

/* Checks the use in hand against a history that it has not met yet, and makes the successor. */
static caracal_status crl_shadow_advance(crl_shadow *shadow, int32_t index, int use,
                                         crl_content content, int64_t offset) {
    crl_history *old = &shadow->history[index];
    CRL_TRY(crl_shadow_check_order(shadow, old->writer, "writes", offset));
    CRL_TRY(crl_shadow_check_content(shadow, old, use, content, offset));
    for (int32_t h = index; use != CRL_USE_READ && h >= 0; h = shadow->history[h].before) {
        CRL_TRY(crl_shadow_check_order(shadow, shadow->history[h].reader, "reads", offset));
    }
    crl_history next = {content, shadow->launch, -1, -1, -1, 0};
    if (use == CRL_USE_READ) {
        next.writer = old->writer;
        next.reader = shadow->launch;
        next.before = index;
    } else if (use == CRL_USE_SUBTRACT) {
        next.content.depth += old->content.depth;
    } else if (use == CRL_USE_SOLVE) {
        next.content.kind = CRL_HOLDS_FACTORS;
        next.content.depth = 0;
    }
    old->seen_by = shadow->uses;
    /* A plain write forgets the past, so all of its values share one history. */
    if (use == CRL_USE_WRITE && shadow->written > 0) {
        old->successor = shadow->written;
        return CARACAL_OK;
    }
    old->successor = (int32_t)shadow->histories;
    shadow->written = old->successor;
    return crl_shadow_append(shadow, next);
}

CRL_INTERNAL caracal_status crl_shadow_use(crl_shadow *shadow, int use, crl_area area,
                                           crl_content content) {
    if (area.rows == 0 || area.cols == 0) {
        return CARACAL_OK;
    }
    int64_t span = (int64_t)(area.cols - 1) * area.ld + area.rows;
    if (area.rows < 0 || area.cols < 0 || area.rows > area.ld || area.offset < 0 ||
        area.offset > shadow->plan->store_values - span) {
        crl_shadow_words user = crl_shadow_user(shadow);
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s uses %d x %d values with leading dimension %d at offset %lld, which "
                        "is no matrix in the store of %lld",
                        user.text, area.rows, area.cols, area.ld, (long long)area.offset,
                        (long long)shadow->plan->store_values);
    }
    shadow->uses++;
    shadow->written = 0;
    for (int32_t col = 0; col < area.cols; col++) {
        int64_t first = area.offset + (int64_t)col * area.ld;
        for (int64_t offset = first; offset < first + area.rows; offset++) {
            int32_t index = shadow->history_of_value[offset];
            if (shadow->history[index].seen_by != shadow->uses) {
                CRL_TRY(crl_shadow_advance(shadow, index, use, content, offset));
            }
            shadow->history_of_value[offset] = shadow->history[index].successor;
        }
    }
    return CARACAL_OK;
}
