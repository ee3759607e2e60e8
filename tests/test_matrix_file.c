/* The matrix readers and the writer of solutions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/dense.h"
#include "../tools/matrix_file.h"
#include "check.h"
#include "table.h"

#define MARKET "%%MatrixMarket matrix "
#define VECTOR "%%MatrixMarket vector "
#define GENERAL MARKET "coordinate real general\n"
/* A Harwell-Boeing header for a 2 x 2 matrix, then the pattern of a full one. */
#define BOEING(type, entries, format)                                                              \
    "title\n 3 1 1 1 0\n" type " 2 2 " entries " 0\n(3I2) (4I2) " format "\n"
#define FULL " 1 3 5\n 1 2 1 2\n"

static FILE *scratch_file(void) {
    FILE *stream = tmpfile();
    if (!stream) {
        perror("tmpfile");
        exit(EXIT_FAILURE);
    }
    return stream;
}

static bool read_back(FILE *stream, matrix *a, failure *why) {
    CHECK(fseek(stream, 0, SEEK_SET) == 0);
    bool ok = matrix_file_read_stream(stream, a, why);
    fclose(stream);
    return ok;
}

static bool read_bytes(const char *bytes, size_t count, matrix *a, failure *why) {
    FILE *stream = scratch_file();
    fwrite(bytes, 1, count, stream);
    return read_back(stream, a, why);
}

/* Rows parted by semicolons, with a dot where no entry is stored: "4 .; 2+1i 3". */
static void draw(const matrix *a, char *picture) {
    *picture = '\0';
    for (int i = 0; i < a->rows; i++) {
        int e = a->row_start[i];
        for (int j = 0; j < a->cols; j++) {
            picture += sprintf(picture, "%s%s", i && !j ? ";" : "", i || j ? " " : "");
            if (e == a->row_start[i + 1] || a->col[e] != j) {
                picture += sprintf(picture, ".");
                continue;
            }
            const double *value = &a->values[e++ * matrix_width(a)];
            picture += sprintf(picture, "%.15g", value[0]);
            if (a->is_complex) {
                picture += sprintf(picture, "%+.15gi", value[1]);
            }
        }
    }
}

static bool reads(const char *text, const char *expected) {
    matrix a;
    failure got;
    if (read_bytes(text, strlen(text), &a, &got)) {
        draw(&a, got.text);
    }
    matrix_free(&a);
    if (strcmp(got.text, expected) != 0) {
        printf("  got: %s\n", got.text);
        return false;
    }
    return true;
}

static bool refuses_bytes(const char *bytes, size_t count, const char *cause) {
    matrix a;
    failure why = {"no failure"};
    bool ok = !read_bytes(bytes, count, &a, &why) && !a.row_start && strstr(why.text, cause);
    if (!ok) {
        printf("  got: %s\n", why.text);
    }
    matrix_free(&a);
    return ok;
}

static bool refuses(const char *text, const char *cause) {
    return refuses_bytes(text, strlen(text), cause);
}

/* ---- Matrix Market ---- */

static void coordinate_forms(void) {
    CHECK(reads(GENERAL "2 3 4\n2 1 2\n1 3 0\n1 1 1\n1 1 3\n", "4 . 0; 2 . ."));
    CHECK(reads(GENERAL "0 0 0\n", ""));
    CHECK(reads(MARKET "coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -7\n", "4 -7; -7 ."));
    CHECK(reads(MARKET "coordinate real symmetric\n2 2 2\n1 2 5\n2 2 1\n", ". 5; 5 1"));
    CHECK(reads(MARKET "coordinate pattern symmetric\n2 2 1\n2 1\n", ". 1; 1 ."));
    CHECK(reads(MARKET "coordinate real skew-symmetric\n2 2 1\n2 1 3\n", ". -3; 3 ."));
    CHECK(reads(MARKET "coordinate complex symmetric\n2 2 1\n2 1 1 2\n", ". 1+2i; 1+2i ."));
    CHECK(reads(MARKET "coordinate complex hermitian\n2 2 1\n2 1 1 2\n", ". 1-2i; 1+2i ."));
    CHECK(reads(MARKET "coordinate complex skew-symmetric\n2 2 1\n2 1 1 2\n", ". -1-2i; 1+2i ."));
}

static void array_and_vector_forms(void) {
    CHECK(reads(MARKET "array real general\n2 3\n1\n2\n3\n0\n5\n6\n", "1 3 5; 2 0 6"));
    CHECK(reads(MARKET "array real symmetric\n3 3\n1\n2\n3\n4\n5\n6\n", "1 2 3; 2 4 5; 3 5 6"));
    CHECK(reads(MARKET "array real skew-symmetric\n3 3\n1\n2\n3\n", ". -1 -2; 1 . -3; 2 3 ."));
    CHECK(reads(MARKET "array complex hermitian\n2 2\n1 0\n2 3\n4 0\n", "1+0i 2-3i; 2+3i 4+0i"));
    CHECK(reads("%%MatrixMarket vector array double general\n2\n7\n8\n", "7; 8"));
    CHECK(reads("%%MatrixMarket vector coordinate real general\n3 1\n2 5\n", ".; 5; ."));
}

static void entries_settle_what_the_banner_omits(void) {
    CHECK(reads(MARKET "coordinate general\n2 2 2\n1 1 4\n2 1 2.5\n", "4 .; 2.5 ."));
    CHECK(reads(MARKET "coordinate symmetric\n2 2 1\n2 1\n", ". 1; 1 ."));
    CHECK(reads(MARKET "coordinate hermitian\n2 2 1\n2 1 1 2\n", ". 1-2i; 1+2i ."));
    CHECK(reads(MARKET "coordinate general\n1 1 0\n", "."));
    CHECK(reads(MARKET "array general\n2 1\n6\n8\n", "6; 8"));
    CHECK(reads(MARKET "array general\n1 1\n6 8\n", "6+8i"));
    CHECK(reads(MARKET "coordinate real\n2 2 2\n1 2 3\n2 1 4\n", ". 3; 4 ."));
    CHECK(reads(MARKET "coordinate\n2 2 2\n1 1 3\n2 2 4\n", "3 .; . 4"));
    CHECK(reads(MARKET "array real\n2 1\n6\n8\n", "6; 8"));
    CHECK(refuses(MARKET "coordinate general\n2 2 2\n1 1\n2 2 5\n", "line 4: expected ROW COLUMN"));
    CHECK(refuses(MARKET "coordinate general\n2 2 1\n1\n", "line 3: the banner has no field"));
    CHECK(refuses(MARKET "array general\n2 2\n1 2\n3 4\n", "ends after 2 of its 4"));
    CHECK(refuses(MARKET "coordinate real\n2 2 2\n1 1 3\n2 1 4\n", "add general or symmetric"));
    CHECK(refuses(VECTOR "coordinate general\n2 2\n1\n2\n", "line 3: the banner has no field"));
    CHECK(refuses(VECTOR "coordinate general\n2\n1 5\n2 6\n", "line 3: the banner has no field"));
}

static void arrays_sized_by_one_number(void) {
    CHECK(reads(MARKET "array real general\n3\n1\n2\n3\n", "1; 2; 3"));
    CHECK(reads(MARKET "array complex general\n2\n1 2\n3 4\n", "1+2i; 3+4i"));
    CHECK(reads(MARKET "array real symmetric\n2\n1\n2\n3\n", "1 2; 2 3"));
    CHECK(reads(VECTOR "array real general\n2 1\n7\n8\n", "7; 8"));
    CHECK(refuses(MARKET "array real general\n2\n1\n2\n3\n", "line 5: more entries than the 2"));
    CHECK(refuses(VECTOR "array real general\n2 2\n", "line 2: expected the size"));
}

static void dense_vectors_labelled_coordinate(void) {
    CHECK(reads(GENERAL "2 1\n7\n8\n", "7; 8"));
    CHECK(reads(GENERAL "2 1 2\n7\n8\n", "7; 8"));
    CHECK(reads(GENERAL "1 2\n7\n8\n", "7 8"));
    CHECK(reads(GENERAL "2\n7\n8\n", "7; 8"));
    CHECK(reads(GENERAL "2 1\n2 1 8\n1 1 7\n", "7; 8"));
    CHECK(reads(MARKET "coordinate complex general\n2 1\n1 2\n3 4\n", "1+2i; 3+4i"));
    CHECK(reads(MARKET "coordinate general\n2 1\n7\n8\n", "7; 8"));
    CHECK(reads(VECTOR "coordinate real general\n2\n7\n8\n", "7; 8"));
    CHECK(reads(VECTOR "coordinate real general\n2 2\n7\n8\n", "7; 8"));
    CHECK(reads(VECTOR "coordinate real general\n2 1\n7\n8\n", "7; 8"));
    CHECK(reads(VECTOR "coordinate real general\n2\n2 8\n1 7\n", "7; 8"));
    CHECK(reads(VECTOR "coordinate real general\n2 1 1\n2 1 8\n", ".; 8"));
    CHECK(refuses(GENERAL "3 1 2\n7\n8\n", "line 3: expected ROW COLUMN VALUE"));
    CHECK(refuses(GENERAL "2 2 4\n1\n2\n3\n4\n", "line 3: expected ROW COLUMN VALUE"));
    CHECK(refuses(GENERAL "2 1\n7\n2 1 8\n", "line 4: expected VALUE"));
    CHECK(refuses(GENERAL "3 1\n7\n8\n", "ends after 2 of its 3"));
}

static void spelling_changes_nothing(void) {
    CHECK(reads("\357\273\277" GENERAL "1 1 1\n1 1 2", "2"));
    CHECK(reads("%%MATRIXMARKET Matrix COORDINATE Real General\r\n1 1 1\r\n1 1 2\r\n\r\n", "2"));
    CHECK(reads("\n  %MatrixMarket\tmatrix coordinate  real general \n1 1 1\n1 1 2\n", "2"));
    CHECK(reads(GENERAL "% a\n\n %% b\n\t1 2 2 \n\n+1\t01\t2\n% c\n1 2 3\n% d\n", "2 3"));
}

static void numbers_in_c_and_fortran(void) {
    CHECK(reads(MARKET "array real general\n1 4\n1.\n-.5\n+2E1\n1e-400\n", "1 -0.5 20 0"));
    CHECK(reads(MARKET "array real general\n1 3\n1.5D+02\n25d-1\n1.0Q1\n", "150 2.5 10"));
    CHECK(reads(MARKET "array real general\n1 2\n1.5+100\n-2.5-100\n", "1.5e+100 -2.5e-100"));
    CHECK(reads(MARKET "array real general\n1 2\nInf\nNaN\n", "inf nan"));
}

static void bad_headers_name_their_line(void) {
    CHECK(refuses("", "empty"));
    CHECK(refuses(" \r\n\n", "empty"));
    CHECK(refuses("2 2 1\n1 1 1\n", "line 1: neither"));
    CHECK(refuses("% a comment\n2 2 1\n1 1 1\n", "line 1: expected a banner"));
    CHECK(refuses("%%MatrixMarket matrix\n1 1 0\n", "line 1: expected a banner"));
    CHECK(refuses(MARKET "coordinate generl\n", "line 1: the banner has 'generl'"));
    CHECK(refuses(MARKET "coordinate text general\n", "line 1: the banner has 'text'"));
    CHECK(refuses(MARKET "array pattern general\n", "line 1: an array cannot"));
    CHECK(refuses(GENERAL "% only\n", "line 2: the file ends before the size"));
    CHECK(refuses(GENERAL "2 2\n", "line 2: expected the size"));
    CHECK(refuses(GENERAL "2 -2 0\n", "line 2: the column count -2 is outside"));
    CHECK(refuses(MARKET "coordinate real symmetric\n2 3 0\n", "line 2: a matrix with a symmetry"));
}

static void bad_entries_name_their_line(void) {
    CHECK(refuses(GENERAL "2 2 1\n\n0 1 1\n", "line 4: the row index 0 is outside 1 to 2"));
    CHECK(refuses(GENERAL "2 2 1\n1 3 1\n", "line 3: the column index 3 is outside 1 to 2"));
    CHECK(refuses(GENERAL "2 2 1\n1.5 1 1\n", "line 3: the row index '1.5' is not an integer"));
    CHECK(refuses(GENERAL "2 2 1\n1 1\n", "line 3: expected ROW COLUMN VALUE"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1 2\n", "line 3: expected ROW COLUMN VALUE"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1,5\n", "line 3: the value '1,5' is not a number"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1.5e\n", "line 3: the value '1.5e' is not a number"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1-2\n", "line 3: the value '1-2' is not a number"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1D999\n", "line 3: the value 1D999 is too large"));
    CHECK(refuses(GENERAL "2 2 2\n1 1 1\n", "line 3: the file ends after 1 of its 2 entries"));
    CHECK(refuses(GENERAL "2 2 1\n1 1 1\n2 2 1\n", "line 4: more entries than the 1 declared"));
    CHECK(refuses(MARKET "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n",
                  "line 4: entry (1, 2) is across the diagonal"));
    CHECK(refuses(MARKET "coordinate real skew-symmetric\n2 2 1\n2 2 1\n", "line 3: entry (2, 2)"));
    CHECK(refuses(MARKET "coordinate complex hermitian\n1 1 1\n1 1 1 1\n", "must be real"));
}

/* ---- Harwell-Boeing ---- */

static void harwell_boeing_types(void) {
    CHECK(reads(BOEING("RUA", "4", "(4F4.1)") FULL " 4.0 2.0 1.0 3.0\n", "4 1; 2 3"));
    CHECK(reads(BOEING("rsa", "2", "(4f4.1)") " 1 3 3\n 1 2\n 4.0 2.0\n", "4 2; 2 ."));
    CHECK(reads(BOEING("RZA", "1", "(4F4.1)") " 1 2 2\n 2\n 2.0\n", ". -2; 2 ."));
    CHECK(reads(BOEING("CHA", "1", "(1F4.1)") " 1 2 2\n 2\n 1.0\n 2.0\n", ". 1-2i; 1+2i ."));
    CHECK(reads(BOEING("PUA", "1", "") " 1 1 2\n 1\n", ". 1; . ."));
    CHECK(reads(BOEING("iua", "4", "(4I2)") FULL "-4-2 1 3\n", "-4 1; -2 3"));
}

static void harwell_boeing_headers(void) {
    CHECK(reads("\n3 1 1 1\nrra 1 2 1 0\n(3I1)(1I1)(1F3.1)\n112\n1\n2.5\n", ". 2.5"));
    CHECK(reads("1 2 3 4\r\n4 1 1 1 1\r\nRUA 1 1 1 0\r\n(2I1) (1I1) (F3.1) (F3.1)\r\nF 1 0\r\n"
                "12\r\n1\r\n2.5\r\n9.9\r\n",
                "2.5"));
}

static void fortran_formats(void) {
    CHECK(reads(BOEING("RUA", "4", "(2D8.2)") FULL "-.40D+01-.20D+01\n0.10E 01 .30+001\n",
                "-4 1; -2 3"));
    CHECK(
        reads(BOEING("RUA", "4", "(1P,4E7.1)") FULL " 4.0E+0   20.0 1.0E+0 3.0E+0\n", "4 1; 2 3"));
    CHECK(reads(BOEING("RUA", "4", "(4(1PES9.1E3))") FULL "4.0E0 2.0E0 1.0E0 3.0E0\n", "4 1; 2 3"));
    CHECK(reads(BOEING("RUA", "4", "(4F4.1)") FULL " 4.0 2.0 1.0 3.0  CARD 7\n", "4 1; 2 3"));
}

static void formats_that_skip_columns(void) {
    const char *expected = "-4 -1; -2 -3";
    CHECK(reads("t\n4 1 2 1\nRUA 2 2 4 0\n(1X,8I1) (1X,2I1) (3(1P,E8.1))\n 135\n 12\n 12\n"
                "-4.0E+00-2.0E+00-1.0E+00\n-3.0E+00\n",
                expected));
    CHECK(reads(BOEING("RUA", "4", "(2X,2F4.1)") FULL "  -4.0-2.0\n  -1.0-3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(1X,2F4.1)") FULL "1-4.0-2.0\n2-1.0-3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(4(F4.1,1X))") FULL "-4.0,-2.0,-1.0,-3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(2(1X,2(F4.1)))") FULL " -4.0-2.0 -1.0-3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(T3,F4.1,TR1,F5.2)") FULL "a -4.0/-2.00\nb -1.0/-3.00\n",
                expected));
    CHECK(refuses(BOEING("RUA", "4", "(T5,F4.1,T1,F4.1)"), "line 4: expected a Fortran format"));
    CHECK(reads(BOEING("RUA", "4", "(SP,BN,1X,4F4.1,:)") FULL " -4.0-2.0-1.0-3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(1X,4F9.1)") FULL "-4.0 -2.0 -1.0 -3.0\n", expected));
    CHECK(reads(BOEING("RUA", "4", "(1X,2F4.1)") FULL "7 4.0 2.0\n812.0 3.0\n", "4 12; 2 3"));
}

static void later_lines_start_at_the_last_group(void) {
    CHECK(reads(BOEING("RUA", "4", "(1X,2(F4.1))") FULL " 14.012.0\n11.013.0\n", "14 11; 12 13"));
    CHECK(reads(BOEING("RUA", "4", "(F4.1,1P,(F4.1))") FULL " 4.020.0\n10.0\n30.0\n", "4 1; 2 3"));
}

/* The lines are those of scipy.io.hb_write, in double precision and in single. */
static void fields_narrower_than_declared_may_touch(void) {
    CHECK(reads(BOEING("RUA", "4", "(3E25.16)") FULL
                "  4.0000000000000000E+00-9.9999999999999998E-201-1.0000000000000000E+200\n"
                "-2.5000000000000000E-300\n",
                "4 -1e+200; -1e-200 -2.5e-300"));
    CHECK(reads(BOEING("RUA", "4", "(5E15.7)") FULL
                " 4.0000000E+00-2.0000000E+00           INF-3.0000000E-01\n",
                "4 inf; -2 -0.3"));
    CHECK(refuses(BOEING("RUA", "4", "(4E9.1)") FULL "-4.0E+00-2.0E+00-1.0E+00-3.0E+0",
                  "line 7: the value"));
}

static void bad_harwell_boeing_files_name_their_line(void) {
    CHECK(refuses(BOEING("RSE", "4", "(4F4.1)"), "line 3: type 'rse' holds unassembled"));
    CHECK(refuses(BOEING("RUA", "4", "(4A4)"), "line 4: expected a Fortran format"));
    CHECK(refuses(BOEING("RUA", "4", "(0F4.1)"), "line 4: expected a Fortran format"));
    CHECK(refuses(BOEING("RUA", "4", "(1X)"), "line 4: expected a Fortran format"));
    CHECK(refuses(BOEING("RUA", "4", "(1X,4F4.1"), "line 4: expected a Fortran format"));
    CHECK(refuses(BOEING("RUA", "4", "(999(999(999(1X))),I1)"), "line 4: expected a Fortran"));
    CHECK(refuses(BOEING("PUA", "4", "") " 0 2 4\n", "line 5: the column pointer 0"));
    CHECK(refuses(BOEING("PUA", "4", "") " 1 6 5\n", "line 5: the column pointer 6"));
    CHECK(refuses(BOEING("PUA", "4", "") " 1 3 4\n", "line 5: the column pointer 4"));
    CHECK(refuses(BOEING("PUA", "4", "") " 1 3 5\n 1 2 1 3\n", "line 6: the row index 3"));
    CHECK(refuses(BOEING("RUA", "4", "(4F4.1)") FULL, "line 6: the file ends before value 1 of 4"));
    CHECK(
        refuses(BOEING("RUA", "4", "(4F4.1)") FULL "-4.0-2.0-1.0-3.", "line 7: expected a value"));
    CHECK(
        refuses(BOEING("RUA", "4", "(4F4.1)") FULL " 4.0   2 1.0 3.0\n", "line 7: the value 2 is"));
}

/* ---- Any file ---- */

/* Each of these would take gigabytes if the header were believed. */
static void oversized_headers_are_refused(void) {
    CHECK(refuses(GENERAL "3000000000 1 1\n", "line 2: the row count 3000000000 is outside"));
    CHECK(refuses(GENERAL "2 2 99999999999999999999\n", "line 2: the entry count"));
    CHECK(refuses(GENERAL "2000000000 2000000000 1\n1 1 1\n", "empty rows or columns"));
    CHECK(refuses(GENERAL "2000000000 2000000000 2000000000\n1 1 1\n", "ends after 1 of"));
    CHECK(refuses(MARKET "array real general\n100000 100000\n", "more than the limit"));
    CHECK(refuses(MARKET "array real general\n40000 40000\n1\n", "ends after 1 of"));
    CHECK(refuses("t\n3 1 1 1\nPUA 2000000000 2000000000 2000000000\n(2I2)(2I2)\n 1 2\n",
                  "ends before column pointer 3"));
}

static void packed_and_binary_files_are_explained(void) {
    CHECK(refuses("\037\213\010", "unpack it first, with gunzip"));
    CHECK(refuses_bytes("\3757zXZ\0", 6, "unpack it first, with unxz"));
    CHECK(refuses(MARKET "array real general\r1 1\r2\r", "line 1: lines end in a bare CR"));
    CHECK(refuses("BZh91AY&SY", "unpack it first, with bunzip2"));
    CHECK(refuses_bytes("\377\376%\0%\0M\0", 8, "line 1: a NUL byte"));
}

static void an_endless_line_is_refused(void) {
    FILE *stream = scratch_file();
    fprintf(stream, "%s%% %2000000s\n", GENERAL, "end");
    matrix a;
    failure why;
    CHECK(!read_back(stream, &a, &why) && strstr(why.text, "line 2: longer than"));
}

/* The file is several times the reader's buffer, so lines straddle its end. */
static void written_values_read_back_exactly(void) {
    enum { ROWS = 50000, COLS = 2, REALS = 2 * ROWS * COLS };
    static double values[REALS];
    for (int k = 0; k < REALS; k++) {
        values[k] = ldexp(sin(k + 1), k % 2080 - 1060);
    }
    for (int is_complex = 0; is_complex < 2; is_complex++) {
        FILE *stream = scratch_file();
        dense_write(stream, &(dense){ROWS, COLS, values, is_complex}, "a comment");
        matrix a;
        dense again = {0};
        failure why;
        if (CHECK(read_back(stream, &a, &why) && dense_from_matrix(&a, false, &again, &why)) &&
            CHECK(again.rows == ROWS && again.cols == COLS && again.is_complex == is_complex)) {
            int different = 0;
            for (int k = 0; k < ROWS * COLS * (1 + is_complex); k++) {
                different += again.values[k] != values[k];
            }
            CHECK(different == 0);
        }
        matrix_free(&a);
        dense_free(&again);
    }
}

static bool matches_expectation(const table *expected) {
    matrix a;
    failure why;
    const char *path = matrices_path("formats/", table_cell(expected, "file"), "");
    bool should_read = strcmp(table_cell(expected, "verdict"), "read") == 0;
    if (!matrix_file_read(path, &a, &why)) {
        return !should_read && strncmp(why.text, "line ", 5) == 0;
    }
    double sum = strtod(table_cell(expected, "sum_abs"), NULL);
    bool ok = should_read && a.rows == strtol(table_cell(expected, "rows"), NULL, 10) &&
              a.cols == strtol(table_cell(expected, "columns"), NULL, 10) &&
              matrix_entries(&a) == strtol(table_cell(expected, "entries"), NULL, 10) &&
              fabs(matrix_abs_sum(&a) - sum) <= 1e-13 * sum;
    matrix_free(&a);
    return ok;
}

static void files_from_other_projects(void) {
    table expected;
    if (!table_open(&expected, "formats/EXPECTED.tsv")) {
        check_skip("no CARACAL_MATRICES");
        return;
    }
    int files = 0;
    for (; table_next(&expected); files++) {
        if (!CHECK(matches_expectation(&expected))) {
            printf("  %s\n", table_cell(&expected, "file"));
        }
    }
    CHECK(files > 0);
}

int main(void) {
    RUN(coordinate_forms);
    RUN(array_and_vector_forms);
    RUN(entries_settle_what_the_banner_omits);
    RUN(arrays_sized_by_one_number);
    RUN(dense_vectors_labelled_coordinate);
    RUN(spelling_changes_nothing);
    RUN(numbers_in_c_and_fortran);
    RUN(bad_headers_name_their_line);
    RUN(bad_entries_name_their_line);
    RUN(harwell_boeing_types);
    RUN(harwell_boeing_headers);
    RUN(fortran_formats);
    RUN(formats_that_skip_columns);
    RUN(later_lines_start_at_the_last_group);
    RUN(fields_narrower_than_declared_may_touch);
    RUN(bad_harwell_boeing_files_name_their_line);
    RUN(oversized_headers_are_refused);
    RUN(packed_and_binary_files_are_explained);
    RUN(an_endless_line_is_refused);
    RUN(written_values_read_back_exactly);
    RUN(files_from_other_projects);
    return check_exit_code();
}
