/* Half of a program. The compiler's flags say which halves hold an implementation. */
#include "caracal.h"

#include "solves.h"

int second_unit_solves(void);

int main(void) {
    return !(solves() && second_unit_solves());
}
