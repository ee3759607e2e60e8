/* The steady temperature of a rod whose ends are kept cold, and which also radiates heat:
 * -u'' + u^4 = 20. Newton's method factors one pattern again and again. */
#include "caracal_eigen.h"

#include <cstdio>

int main() {
    using Sparse = Eigen::SparseMatrix<double>;
    const int n = 999;
    const double stiffness = (n + 1.0) * (n + 1.0);
    Sparse K(n, n); /* its lower triangle */
    K.reserve(Eigen::VectorXi::Constant(n, 2));
    for (int i = 0; i < n; i++) {
        K.insert(i, i) = 2 * stiffness;
        if (i + 1 < n) {
            K.insert(i + 1, i) = -stiffness;
        }
    }

    Eigen::CaracalLDLT<Sparse> solver;
    solver.analyzePattern(K);
    Eigen::VectorXd u = Eigen::VectorXd::Zero(n);
    for (int step = 1; step <= 20; step++) {
        Sparse J = K;
        J.diagonal().array() += 4 * u.array().cube();
        Eigen::VectorXd r = K.selfadjointView<Eigen::Lower>() * u;
        r.array() += u.array().pow(4) - 20;
        solver.factorize(J);
        Eigen::VectorXd change = solver.solve(r);
        if (solver.info() != Eigen::Success) {
            std::fprintf(stderr, "%s\n", solver.lastErrorMessage().c_str());
            return 1;
        }
        u -= change;
        if (change.norm() <= 1e-8 * u.norm()) {
            std::printf("%.6f in the middle, after %d steps\n", u[n / 2], step);
            return 0;
        }
    }
    return 1;
}
