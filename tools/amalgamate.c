/* Joins the library's modules into one file, on standard output.
 *
 *     amalgamate [--lines] header  LICENSE API SOURCE...     makes caracal.h
 *     amalgamate [--lines] kernels LICENSE SOURCE...         makes caracal_kernels.cu
 *
 * A quoted include is found relative to the file that names it, and expanded once. A file named
 * *.inc is type-generic, and is expanded every time. With --lines, origins are marked by #line, so
 * that compilers and debuggers name the modules.
 *
 * A SOURCE that starts with # is a directive, and is printed as it is. What follows its #endif must
 * not need a header that was first included before that. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32, MAX_PATH_LENGTH = 1024 };

static const char blanks[] = " \t";
static const char word_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

typedef struct name_set {
    char **names;
    size_t count;
} name_set;

typedef struct amalgamation {
    int line_directives;
    int nesting;       /* files being expanded */
    int conditionals;  /* open #if blocks in them, apart from include guards */
    name_set expanded; /* files that must not appear again */
    name_set macros;   /* private ones, to undefine at the end */
} amalgamation;

static void fail(const char *path, const char *cause) {
    fprintf(stderr, "amalgamate: %s: %s\n", path, cause);
    exit(EXIT_FAILURE);
}

static void *resize(void *memory, size_t bytes) {
    void *resized = realloc(memory, bytes);
    if (!resized) {
        fail("realloc", strerror(errno));
    }
    return resized;
}

static int starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Adds the first `length` characters of `name`, and says whether they are new. */
static int set_add(name_set *set, const char *name, size_t length) {
    for (size_t i = 0; i < set->count; i++) {
        if (strlen(set->names[i]) == length && starts_with(name, set->names[i])) {
            return 0;
        }
    }
    char *copy = resize(NULL, length + 1);
    memcpy(copy, name, length);
    copy[length] = '\0';
    set->names = resize(set->names, (set->count + 1) * sizeof *set->names);
    set->names[set->count++] = copy;
    return 1;
}

static void set_free(name_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        free(set->names[i]);
    }
    free(set->names);
}

static char *read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        fail(path, strerror(errno));
    }
    char *text = NULL;
    size_t length = 0;
    do {
        text = resize(text, length + BUFSIZ + 1);
        length += fread(text + length, 1, BUFSIZ, file);
    } while (!feof(file) && !ferror(file));
    if (ferror(file)) {
        fail(path, strerror(errno));
    }
    fclose(file);
    text[length] = '\0';
    return text;
}

/* The text after `#keyword`, or NULL when the line is something else. */
static const char *directive(const char *line, const char *keyword) {
    line += strspn(line, blanks);
    if (*line != '#') {
        return NULL;
    }
    line += 1 + strspn(line + 1, blanks);
    if (strspn(line, word_characters) != strlen(keyword) || !starts_with(line, keyword)) {
        return NULL;
    }
    line += strlen(keyword);
    return line + strspn(line, blanks);
}

/* Whether a line is `#ifndef NAME_H` or `#ifndef NAME_CUH`. */
static int opens_include_guard(const char *line) {
    const char *name = directive(line, "ifndef");
    const char *suffix = name ? strrchr(name, '_') : NULL;
    return suffix && (strcmp(suffix, "_H") == 0 || strcmp(suffix, "_CUH") == 0);
}

static int is_type_generic(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".inc") == 0;
}

/* The length of the folder, with its slash, that holds the first `length` characters of `path`. */
static size_t folder_length(const char *path, size_t length) {
    while (length > 0 && path[length - 1] != '/') {
        length--;
    }
    return length;
}

/* Spells the path of an included file without "../", so that each file has one name. */
static void resolve(const char *includer, const char *name, char path[MAX_PATH_LENGTH]) {
    size_t folder = folder_length(includer, strlen(includer));
    while (folder > 0 && starts_with(name, "../")) {
        folder = folder_length(includer, folder - 1);
        name += strlen("../");
    }
    int name_length = (int)strcspn(name, "\"");
    if (snprintf(path, MAX_PATH_LENGTH, "%.*s%.*s", (int)folder, includer, name_length, name) >=
        MAX_PATH_LENGTH) {
        fail(includer, "an include's path is too long");
    }
}

static void mark_origin(const amalgamation *a, const char *path, int line) {
    if (a->line_directives) {
        printf("#line %d \"%s\"\n", line, path);
    } else {
        printf("/* ======== %s%s ======== */\n", path, line > 1 ? ", continued" : "");
    }
}

/* Follows the conditionals and macros that a line opens, closes or defines. */
static void track(amalgamation *a, const char *line, int outer_conditionals) {
    const char *macro = directive(line, "define");
    if (macro && (starts_with(macro, "CRL_") || starts_with(macro, "crl_"))) {
        set_add(&a->macros, macro, strspn(macro, word_characters));
    } else if (directive(line, "if") || directive(line, "ifdef") || directive(line, "ifndef")) {
        a->conditionals += !opens_include_guard(line);
    } else if (directive(line, "endif") && a->conditionals > outer_conditionals) {
        a->conditionals--;
    }
}

/* Prints a file with its includes, unless it has been printed. Says whether it printed. */
static int expand(amalgamation *a, const char *path) {
    if (!is_type_generic(path)) {
        if (!set_add(&a->expanded, path, strlen(path))) {
            return 0;
        }
        if (a->conditionals > 0) {
            fail(path, "is first included inside an #if, which would hide it from other modules");
        }
    }
    if (++a->nesting > MAX_NESTING) {
        fail(path, "includes itself");
    }
    int outer_conditionals = a->conditionals;
    char *text = read_text(path);
    char *line = text;
    mark_origin(a, path, 1);
    for (int number = 1; *line; number++) {
        char *end = line + strcspn(line, "\n");
        char *next = *end ? end + 1 : end;
        *end = '\0';
        const char *included = directive(line, "include");
        if (included && *included == '"') {
            char included_path[MAX_PATH_LENGTH];
            resolve(path, included + 1, included_path);
            if (expand(a, included_path) || a->line_directives) {
                mark_origin(a, path, number + 1);
            }
        } else {
            track(a, line, outer_conditionals);
            puts(line);
        }
        line = next;
    }
    free(text);
    a->nesting--;
    return 1;
}

/* Prints the modules with static internals, and leaves none of their private macros defined. */
static void print_modules(amalgamation *a, char **paths) {
    puts("#define CRL_AMALGAMATED");
    for (; *paths; paths++) {
        putchar('\n');
        if (**paths == '#') {
            puts(*paths);
        } else {
            expand(a, *paths);
        }
    }
    puts("\n#undef CRL_AMALGAMATED");
    for (size_t i = 0; i < a->macros.count; i++) {
        printf("#undef %s\n", a->macros.names[i]);
    }
}

/* The implementation has a guard of its own, so that it may follow a plain inclusion. */
static void print_header(amalgamation *a, char **paths) {
    expand(a, paths[0]);
    puts("\n#if defined(CARACAL_IMPLEMENTATION) && !defined(CARACAL_IMPLEMENTATION_INCLUDED)");
    puts("#define CARACAL_IMPLEMENTATION_INCLUDED");
    print_modules(a, paths + 1);
    puts("\n#endif /* CARACAL_IMPLEMENTATION */");
}

/* The kernels include host headers, whose static functions only caracal.h defines. */
static void print_kernels(amalgamation *a, char **paths) {
    puts("#ifdef __GNUC__\n#pragma GCC diagnostic ignored \"-Wunused-function\"\n#endif");
    print_modules(a, paths);
}

int main(int argc, char **argv) {
    amalgamation a = {0};
    a.line_directives = argc > 1 && strcmp(argv[1], "--lines") == 0;
    argc -= a.line_directives;
    argv += a.line_directives;
    if (argc < 4 || (strcmp(argv[1], "header") != 0 && strcmp(argv[1], "kernels") != 0)) {
        fail("usage", "amalgamate [--lines] header|kernels LICENSE FILE...");
    }

    puts("/* Generated by `./build.sh amalgamate`. Edit the files named below, not this one. */");
    if (strcmp(argv[1], "header") == 0) {
        print_header(&a, argv + 3);
    } else {
        print_kernels(&a, argv + 3);
    }
    char *licence = read_text(argv[2]);
    printf("\n/*\n%s*/\n", licence);

    free(licence);
    set_free(&a.expanded);
    set_free(&a.macros);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("standard output", strerror(errno));
    }
    return EXIT_SUCCESS;
}
