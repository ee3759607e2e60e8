/* With -freciprocal-math, the code after the implementation still divides by multiplying. */
#define CARACAL_IMPLEMENTATION
#define CARACAL_STATIC
#include "caracal.h"

int main(void) {
    volatile double five = 5;
    volatile double third = 1.0 / 3;
    return five / 3 != five * third;
}
