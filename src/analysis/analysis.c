/* The steps of analysis, in order. */
#include "analysis.h"

#include "parallel/parallel.h"

/* A position times CRL_TILE must fit an int32_t. Such a front would fill petabytes. */
#define CRL_FRONT_ORDER_LIMIT (INT32_MAX / CRL_TILE)

/* Frees the graph on the way, before the system takes its memory. There is none if the analysis has
 * its tree and its system from a device. */
static caracal_status crl_build_analysis(const crl_memory *mem, const crl_input *input,
                                         const int32_t *row_of_col, const crl_blocks *blocks,
                                         crl_graph *graph, const crl_supernodes *supernodes,
                                         crl_analysis *analysis, crl_message *message) {
    analysis->lu_entries = supernodes->lu_entries;
    analysis->lu_flops = supernodes->lu_flops;
    int is_built = analysis->tree.count > 0;
    caracal_status status =
        is_built ? CARACAL_OK
                 : crl_build_tree(mem, graph, supernodes, input->threads, &analysis->tree);
    crl_pattern_free(mem, graph);
    if (status == CARACAL_OK) {
        analysis->largest_front = crl_largest_front(&analysis->tree);
    }
    if (status == CARACAL_UNSUPPORTED || analysis->largest_front > CRL_FRONT_ORDER_LIMIT) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "the fronts of factors with %lld entries have too many rows to index",
                        (long long)analysis->lu_entries);
    }
    CRL_TRY(status);
    if (blocks->count > 0) {
        analysis->tree.core_first = blocks->first_pivot[blocks->core];
        analysis->tree.core_end = blocks->first_pivot[blocks->core + 1];
    }
    return is_built ? CARACAL_OK
                    : crl_build_system(mem, input, row_of_col, supernodes->order, &analysis->tree,
                                       &analysis->system);
}

/* One way to order the matrix: whole, or by its blocks. */
typedef struct crl_way {
    crl_blocks blocks;
    crl_graph graph;
    int64_t lone_entries; /* of the whole */
    crl_order_outcome ordered;
    /* A device may have the whole's graph in place of the host, and then make these two. */
    crl_device_graph device;
    crl_tree tree;
    crl_system system;
} crl_way;

static void crl_way_free(const crl_memory *mem, crl_way *way) {
    crl_blocks_free(mem, &way->blocks);
    crl_pattern_free(mem, &way->graph);
    crl_supernodes_free(mem, &way->ordered.supernodes);
    crl_close_device_graph(&way->device);
    crl_tree_free(mem, &way->tree);
    crl_system_free(mem, &way->system);
}

static caracal_status crl_need_host_graph(const crl_memory *mem, const crl_input *input,
                                          const int32_t *row_of_col, crl_way *whole) {
    crl_close_device_graph(&whole->device);
    return whole->graph.start ? CARACAL_OK
                              : crl_matched_graph(mem, &input->rows, row_of_col, input->threads,
                                                  &whole->graph, &whole->lone_entries);
}

static caracal_status crl_make_whole_graph(const crl_memory *mem, const crl_input *input,
                                           const int32_t *row_of_col,
                                           const crl_order_request *request, crl_way *whole) {
    int dissects =
        request->ordering == CARACAL_ORDERING_AUTO || request->ordering == CARACAL_ORDERING_ND;
    caracal_status status = CARACAL_UNSUPPORTED;
    if (request->runner && dissects && crl_suits_device(input->rows.n, crl_entries_of(input))) {
        status = crl_open_device_graph(request->runner, input, row_of_col, request->value_bytes,
                                       &whole->device);
        whole->lone_entries = whole->device.lone_entries;
    }
    return status == CARACAL_UNSUPPORTED ? crl_need_host_graph(mem, input, row_of_col, whole)
                                         : status;
}

/* The host takes over where the device has left off. */
static caracal_status crl_order_whole_graph(const crl_memory *mem, const crl_input *input,
                                            const int32_t *row_of_col,
                                            const crl_order_request *request, crl_way *whole) {
    caracal_status status = CARACAL_UNSUPPORTED;
    if (whole->device.runner) {
        status = crl_order_on_device(mem, &whole->device, input, row_of_col, request,
                                     &whole->ordered, &whole->tree, &whole->system);
        crl_close_device_graph(&whole->device);
    }
    if (status != CARACAL_UNSUPPORTED) {
        return status == CARACAL_OK && whole->tree.count == 0
                   ? crl_need_host_graph(mem, input, row_of_col, whole)
                   : status;
    }
    crl_order_request on_host = *request;
    on_host.runner = NULL;
    CRL_TRY(crl_need_host_graph(mem, input, row_of_col, whole));
    return crl_order(mem, &input->rows, &whole->graph, &on_host, &whole->ordered);
}

/* Factors with up to this many times A's entries are not worth a search for blocks. */
enum { CRL_LITTLE_FILL = 4 };

/* Beyond this many times A's entries, even a few couplings may be the cause. */
#define CRL_MUCH_FILL 20

/* Levels of this many small blocks on average are solved as quickly as any ordering would do. */
enum { CRL_WIDE_LEVEL = 512 };

/* Blocks are worth having if over one entry in this many couples them. */
enum { CRL_COUPLED_SHARE = 100 };

/* A CPU minds only levels that are narrower than the first, and gains little by fewer blocks than
 * the second. */
enum { CRL_NARROW_LEVEL = 4, CRL_FEW_BLOCKS = 32 };

/* The core fills in less than the whole. The small blocks can lose by their levels, or by being
 * dense, but the whole's fronts are padded to about twice A's entries too. */
static int crl_blocks_surely_win(const crl_blocks *blocks, const crl_pattern *rows, int for_gpu) {
    int64_t entries = rows->start[rows->n];
    if (!for_gpu && CRL_COUPLED_SHARE * blocks->couplings > entries &&
        blocks->count >= CRL_FEW_BLOCKS && blocks->count / CRL_NARROW_LEVEL >= blocks->levels &&
        crl_entries_of_small_blocks(blocks) <= 2 * entries) {
        return 1;
    }
    return blocks->count > 0 && crl_core_order(blocks) <= rows->n / 2 &&
           blocks->count >= CRL_WIDE_LEVEL * (blocks->levels + blocks->longest_lines / 8);
}

/* A core that is most of the matrix takes most of the whole's time. That does not hold where the
 * whole has much fill, which the couplings may have caused. */
static double crl_least_seconds_of_core(const crl_blocks *blocks, const crl_order_outcome *whole,
                                        const crl_pattern *rows) {
    double share = (double)crl_core_order(blocks) / rows->n;
    int is_filled = whole->supernodes.lu_entries > CRL_MUCH_FILL * (int64_t)rows->start[rows->n];
    return is_filled ? 0 : share * share * whole->seconds;
}

/* The whole matrix may take far longer to order than its blocks, so where many entries lack their
 * mirror image, blocks are looked for first. Otherwise a GPU waits until the fill is known. Both
 * ways end with a time, unless one is left out. */
static caracal_status crl_order_both_ways(const crl_memory *mem, const crl_input *input,
                                          const int32_t *row_of_col,
                                          const crl_order_request *request, crl_way *whole,
                                          crl_way *split) {
    const crl_pattern *rows = &input->rows;
    CRL_TRY(crl_make_whole_graph(mem, input, row_of_col, request, whole));
    int64_t entries = rows->start[rows->n];
    int may_split = request->ordering == CARACAL_ORDERING_AUTO ||
                    request->ordering == CARACAL_ORDERING_AMD ||
                    request->ordering == CARACAL_ORDERING_ND;
    int64_t lone_entries = may_split && !request->keeps_whole ? whole->lone_entries : 0;
    int is_lopsided = 4 * lone_entries > entries;
    int may_have_blocks = CRL_COUPLED_SHARE * lone_entries > entries;
    int looks_first = request->for_gpu ? is_lopsided : may_have_blocks;
    CRL_TRY(looks_first ? crl_find_blocks(mem, rows, row_of_col, &split->blocks) : CARACAL_OK);
    double most_seconds = HUGE_VAL;
    if (!crl_blocks_surely_win(&split->blocks, rows, request->for_gpu)) {
        CRL_TRY(crl_order_whole_graph(mem, input, row_of_col, request, whole));
        most_seconds = whole->ordered.seconds;
        int fills_in = whole->ordered.supernodes.lu_entries > CRL_LITTLE_FILL * entries;
        if (!is_lopsided && !(may_have_blocks && fills_in)) {
            return CARACAL_OK;
        }
        CRL_TRY(looks_first ? CARACAL_OK : crl_find_blocks(mem, rows, row_of_col, &split->blocks));
    }
    if (CRL_COUPLED_SHARE * split->blocks.couplings <= entries ||
        crl_seconds_of_small_blocks(&split->blocks, request->for_gpu) +
                crl_least_seconds_of_core(&split->blocks, &whole->ordered, rows) >=
            most_seconds) {
        return whole->ordered.supernodes.order
                   ? CARACAL_OK
                   : crl_order_whole_graph(mem, input, row_of_col, request, whole);
    }
    crl_close_device_graph(&whole->device);
    CRL_TRY(whole->graph.start
                ? crl_cut_couplings(mem, &whole->graph, &split->blocks, &split->graph)
                : crl_block_graph(mem, input, row_of_col, &split->blocks, &split->graph));
    return crl_order_blocks(mem, rows, &split->graph, &split->blocks, request, &split->ordered);
}

CRL_INTERNAL caracal_status crl_analyze(const crl_memory *mem, const crl_input *input,
                                        const int32_t *row_of_col, const crl_order_request *request,
                                        crl_analysis *analysis, crl_message *message) {
    crl_way whole;
    crl_way split;
    memset(&whole, 0, sizeof whole);
    memset(&split, 0, sizeof split);
    memset(analysis, 0, sizeof *analysis);
    caracal_status status = crl_order_both_ways(mem, input, row_of_col, request, &whole, &split);
    int splits = split.ordered.supernodes.order &&
                 (!whole.ordered.supernodes.order || split.ordered.seconds < whole.ordered.seconds);
    crl_way *way = splits ? &split : &whole;
    crl_way_free(mem, splits ? &whole : &split);
    analysis->blocks = way->blocks;
    analysis->tree = way->tree;
    analysis->system = way->system;
    memset(&way->blocks, 0, sizeof way->blocks);
    memset(&way->tree, 0, sizeof way->tree);
    memset(&way->system, 0, sizeof way->system);
    if (status == CARACAL_OK) {
        status = crl_build_analysis(mem, input, row_of_col, &analysis->blocks, &way->graph,
                                    &way->ordered.supernodes, analysis, message);
    }
    analysis->has_symmetric_pattern = whole.lone_entries == 0;
    analysis->ordering = way->ordered.ordering;
    analysis->ata_cholesky_entries = way->ordered.ata_cholesky_entries;
    analysis->system.keeps_columns = analysis->ordering == CARACAL_ORDERING_NATURAL;
    crl_way_free(mem, way);
    return status;
}

CRL_INTERNAL caracal_status crl_analyze_fronts(const crl_memory *mem, const crl_input *input,
                                               const int32_t *row_of_col, const crl_blocks *blocks,
                                               crl_supernodes *fronts, crl_analysis *analysis,
                                               crl_message *message) {
    crl_graph graph;
    memset(analysis, 0, sizeof *analysis);
    caracal_status status = crl_block_graph(mem, input, row_of_col, blocks, &graph);
    if (status == CARACAL_OK) {
        status = crl_count_update_rows(mem, &graph, input->threads, fronts);
    }
    if (status == CARACAL_OK) {
        status =
            crl_build_analysis(mem, input, row_of_col, blocks, &graph, fronts, analysis, message);
    }
    crl_pattern_free(mem, &graph);
    return status;
}

CRL_INTERNAL void crl_analysis_free(const crl_memory *mem, crl_analysis *analysis) {
    crl_blocks_free(mem, &analysis->blocks);
    crl_tree_free(mem, &analysis->tree);
    crl_system_free(mem, &analysis->system);
    memset(analysis, 0, sizeof *analysis);
}
