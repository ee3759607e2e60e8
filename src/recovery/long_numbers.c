/* The arithmetic of long numbers. It has one operation, which adds a product to a number. */
#include "long_numbers.h"

/* ---- Residues ---- */

/* It is 3 modulo 4, so a sum of two squares is zero only if both are. It is also below 2 to the 50,
 * so that doubles give the quotient of a product to within one. */
#define CRL_PRIME ((uint64_t)910872158573999)

static uint64_t crl_residue_product(uint64_t a, uint64_t b) {
    uint64_t quotient = (uint64_t)((double)a * (double)b / (double)CRL_PRIME);
    return (a * b - quotient * CRL_PRIME + CRL_PRIME) % CRL_PRIME;
}

static uint64_t crl_residue_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent > 0; exponent /= 2) {
        power = exponent % 2 ? crl_residue_product(power, base) : power;
        base = crl_residue_product(base, base);
    }
    return power;
}

static uint64_t crl_signed_residue(uint64_t residue, int sign) {
    return sign < 0 ? (CRL_PRIME - residue) % CRL_PRIME : residue;
}

/* Of the value times 2 to the shift. */
static uint64_t crl_residue_of(double value, int shift) {
    int exponent = 0;
    uint64_t digits = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
    exponent += shift - DBL_MANT_DIG;
    uint64_t base = exponent < 0 ? (CRL_PRIME + 1) / 2 : 2;
    uint64_t power = crl_residue_power(base, (uint64_t)abs(exponent));
    return crl_signed_residue(crl_residue_product(digits % CRL_PRIME, power), value < 0 ? -1 : 1);
}

/* ---- Digits ---- */

#define CRL_LIMB_BASE ((int64_t)1 << CRL_LIMB_BITS)

typedef struct crl_longest {
    crl_long head;
    uint32_t limb[CRL_MOST_LIMBS];
} crl_longest;

static uint32_t *crl_limbs_of(crl_long *a) {
    return (uint32_t *)(void *)(a + 1);
}

static const uint32_t *crl_const_limbs_of(const crl_long *a) {
    return (const uint32_t *)(const void *)(a + 1);
}

static void crl_clear_part(crl_long *a, int limbs) {
    memset(a, 0, sizeof *a + (size_t)limbs * sizeof(uint32_t));
}

static void crl_set_digits(crl_long *a, int limbs, double value) {
    int bits = 0;
    frexp(value, &bits);
    crl_clear_part(a, limbs);
    a->sign = (value > 0) - (value < 0);
    a->exponent = (int32_t)ceil((double)bits / (double)CRL_LIMB_BITS);
    double rest = ldexp(fabs(value), -CRL_LIMB_BITS * a->exponent);
    for (int k = 0; rest != 0; k++) {
        rest *= (double)CRL_LIMB_BASE;
        crl_limbs_of(a)[k] = (uint32_t)rest;
        rest -= floor(rest);
    }
}

/* The limbs as a signed fraction. */
static double crl_leading_digits(const crl_long *a) {
    const uint32_t *limb = crl_const_limbs_of(a);
    double base = (double)CRL_LIMB_BASE;
    return a->sign * (limb[0] + (limb[1] + limb[2] / base) / base) / base;
}

/* Multiplies the sums by the sign, and brings all but the first into a limb's range. */
static void crl_carry(int64_t *sum, int count, int sign) {
    int64_t carry = 0;
    for (int k = count - 1; k > 0; k--) {
        int64_t whole = sign * sum[k] + carry;
        sum[k] = (uint32_t)whole;
        carry = (whole - sum[k]) / CRL_LIMB_BASE;
    }
    sum[0] = sign * sum[0] + carry;
}

/* The digits of c become those of c + sign a b. c may be a or b. */
static void crl_add_digits_of_product(crl_long *c, int sign, const crl_long *a, const crl_long *b,
                                      int limbs) {
    sign *= a->sign * b->sign;
    if (sign == 0) {
        return;
    }
    int64_t sum[CRL_MOST_LIMBS + 3];
    int count = limbs + 3; /* one more for a carry, and two that the product's first may leave */
    int32_t of_product = a->exponent + b->exponent;
    int32_t top = 1 + (c->sign != 0 ? CRL_MAX(c->exponent, of_product) : of_product);
    memset(sum, 0, (size_t)count * sizeof *sum);
    for (int k = 0; c->sign != 0 && k < CRL_MIN(limbs, count - (top - c->exponent)); k++) {
        sum[top - c->exponent + k] = (int64_t)sign * c->sign * crl_limbs_of(c)[k];
    }
    for (int i = 0, first = top - of_product; i < limbs && first < count - 1; i++, first++) {
        uint64_t of_a = crl_const_limbs_of(a)[i];
        int end = of_a == 0 ? 0 : CRL_MIN(limbs, count - 1 - first);
        for (int j = 0; j < end; j++) {
            uint64_t product = of_a * crl_const_limbs_of(b)[j];
            sum[first + j] += (int64_t)(product >> CRL_LIMB_BITS);
            sum[first + j + 1] += (uint32_t)product;
        }
    }
    crl_carry(sum, count, 1);
    if (sum[0] < 0) {
        crl_carry(sum, count, -1);
        sign = -sign;
    }
    int zeros = 0;
    while (zeros < count && sum[zeros] == 0) {
        zeros++;
    }
    for (int k = 0; k < limbs; k++) {
        crl_limbs_of(c)[k] = zeros + k < count ? (uint32_t)sum[zeros + k] : 0;
    }
    c->exponent = top - zeros;
    c->sign = zeros < count ? sign : 0;
}

/* ---- Real parts ---- */

static void crl_give_residue(crl_long *a, int limbs, uint64_t residue) {
    uint64_t seed = residue;
    a->residue = residue;
    crl_limbs_of(a)[limbs - 1] ^= crl_random(&seed);
    if (residue == 0) {
        crl_clear_part(a, limbs);
    }
}

static void crl_add_real_product(crl_long *c, int sign, const crl_long *a, const crl_long *b,
                                 int limbs) {
    if (a->residue != 0 && b->residue != 0) {
        uint64_t product = crl_signed_residue(crl_residue_product(a->residue, b->residue), sign);
        crl_add_digits_of_product(c, sign, a, b, limbs);
        crl_give_residue(c, limbs, (c->residue + product) % CRL_PRIME);
    }
}

/* Each of Newton's steps doubles the digits that are right. */
static void crl_invert_real(crl_long *to, const crl_long *a, int limbs) {
    crl_set_digits(to, limbs, a->sign == 0 ? 0 : 1 / crl_leading_digits(a));
    to->exponent -= a->exponent;
    for (int right = 1; right < limbs; right *= 2) {
        int used = CRL_MIN(2 * right + 2, limbs);
        crl_longest error;
        crl_set_digits(&error.head, used, 1);
        crl_add_digits_of_product(&error.head, -1, a, to, used);
        crl_add_digits_of_product(to, 1, &error.head, to, used);
    }
    crl_give_residue(to, limbs, crl_residue_power(a->residue, CRL_PRIME - 2));
}

/* ---- Values ---- */

static size_t crl_offset_of_part(crl_long_format format, int part) {
    return (size_t)part * crl_long_bytes(format) / (size_t)format.parts / sizeof(crl_long);
}

CRL_INTERNAL void crl_set_wide_long(crl_long_format format, crl_long *to, crl_wide_number value) {
    for (int part = 0; part < format.parts; part++) {
        crl_long *each = to + crl_offset_of_part(format, part);
        double real = part == 0 ? value.fraction.re : value.fraction.im;
        crl_set_digits(each, format.limbs, real);
        each->exponent += value.exponent / CRL_LIMB_BITS;
        each->residue = real == 0 ? 0 : crl_residue_of(real, value.exponent);
    }
}

CRL_INTERNAL void crl_set_long(crl_long_format format, crl_long *to, crl_number value) {
    crl_wide_number wide = {value, 0};
    crl_set_wide_long(format, to, wide);
}

CRL_INTERNAL int crl_long_is_zero(crl_long_format format, const crl_long *value) {
    return value->residue == 0 && value[crl_offset_of_part(format, format.parts - 1)].residue == 0;
}

CRL_INTERNAL crl_wide_number crl_round_long(crl_long_format format, const crl_long *value) {
    const crl_long *im = value + crl_offset_of_part(format, format.parts - 1);
    int is_im_larger = im->sign != 0 && (value->sign == 0 || im->exponent > value->exponent);
    int32_t top = is_im_larger ? im->exponent : value->exponent;
    crl_wide_number rounded = {crl_number_of(0, 0), CRL_LIMB_BITS * top};
    rounded.fraction.re = ldexp(crl_leading_digits(value), CRL_LIMB_BITS * (value->exponent - top));
    if (format.parts == 2) {
        rounded.fraction.im = ldexp(crl_leading_digits(im), CRL_LIMB_BITS * (im->exponent - top));
    }
    return rounded;
}

CRL_INTERNAL void crl_subtract_long_product(crl_long_format format, crl_long *c, const crl_long *a,
                                            const crl_long *b) {
    crl_add_real_product(c, -1, a, b, format.limbs);
    if (format.parts == 2) {
        size_t im = crl_offset_of_part(format, 1);
        crl_add_real_product(c, 1, a + im, b + im, format.limbs);
        crl_add_real_product(c + im, -1, a, b + im, format.limbs);
        crl_add_real_product(c + im, -1, a + im, b, format.limbs);
    }
}

CRL_INTERNAL void crl_negative_inverse(crl_long_format format, crl_long *to, const crl_long *a) {
    crl_longest square;
    crl_longest inverse;
    crl_clear_part(&square.head, format.limbs);
    for (int part = 0; part < format.parts; part++) {
        const crl_long *each = a + crl_offset_of_part(format, part);
        crl_add_real_product(&square.head, 1, each, each, format.limbs);
    }
    crl_invert_real(&inverse.head, &square.head, format.limbs);
    memset(to, 0, crl_long_bytes(format));
    for (int part = 0; part < format.parts; part++) {
        size_t offset = crl_offset_of_part(format, part);
        crl_add_real_product(to + offset, 2 * part - 1, a + offset, &inverse.head, format.limbs);
    }
}
