/* bindings/eigen, beside the solvers of Eigen that it replaces. */
#include "caracal_eigen.h"
#include "check.h"

#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>

#include <thread>

using Eigen::CaracalLDLT;
using Eigen::CaracalLU;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Complex = std::complex<double>;
using Sparse = Eigen::SparseMatrix<double>;
using ComplexSparse = Eigen::SparseMatrix<Complex>;

enum { SIDE = 9, N = SIDE * SIDE };

/* A five-point stencil, which is left uncompressed and with gaps. */
template <typename Matrix, typename Scalar = typename Matrix::Scalar>
static void fill_grid(Matrix &A, Scalar diagonal, Scalar below, Scalar above) {
    A.resize(N, N);
    A.reserve(std::vector<int>(N, 8));
    for (int i = 0; i < N; i++) {
        A.insert(i, i) = diagonal;
        for (int stride : {1, int(SIDE)}) {
            if (i / stride % SIDE > 0) {
                A.insert(i, i - stride) = below;
                A.insert(i - stride, i) = above;
            }
        }
    }
}

static Sparse grid(double diagonal, double below, double above) {
    Sparse A;
    fill_grid(A, diagonal, below, above);
    A.makeCompressed();
    return A;
}

/* Its rows sum to zero, so b has a solution only if it sums to zero too. */
static Sparse neumann() {
    Sparse A = grid(0, -1, -1);
    VectorXd sums = A * VectorXd::Ones(N);
    A.diagonal() = -sums;
    return A;
}

template <typename Dense>
static bool is_near(const Dense &found, const Dense &expected, double tolerance = 1e-12) {
    return found.rows() == expected.rows() && found.cols() == expected.cols() &&
           (found - expected).norm() <= tolerance * expected.norm();
}

/* ---- In the place of Eigen's solvers ---- */

/* What a user does with a solver, whose type is all that changes. */
template <typename Solver>
static VectorXd two_steps(const Sparse &first, const Sparse &second) {
    Solver solver;
    solver.analyzePattern(first);
    solver.factorize(first);
    CHECK(solver.info() == Eigen::Success);
    VectorXd x = solver.solve(VectorXd::LinSpaced(N, 1, 2));
    solver.compute(second);
    x = solver.solve(x);
    CHECK(solver.info() == Eigen::Success && solver.rows() == N && solver.cols() == N);
    return x * std::log(solver.determinant());
}

static void replaces_sparse_lu() {
    using Ordering = Eigen::COLAMDOrdering<int>;
    Sparse first = grid(4, -1.5, -0.5);
    Sparse second = grid(5, 1, -2);
    CHECK(is_near(two_steps<CaracalLU<Sparse, Ordering>>(first, second),
                  two_steps<Eigen::SparseLU<Sparse, Ordering>>(first, second)));
}

/* The triangles differ, so reading the wrong one shows. */
static void replaces_simplicial_ldlt() {
    Sparse full = grid(4, -1, 0.5);
    Sparse lower = full.triangularView<Eigen::Lower>();
    Sparse upper = full.triangularView<Eigen::Upper>();
    CHECK(is_near(two_steps<CaracalLDLT<Sparse>>(full, lower),
                  two_steps<Eigen::SimplicialLDLT<Sparse>>(full, lower)));
    CHECK(is_near(two_steps<CaracalLDLT<Sparse, Eigen::Upper>>(full, upper),
                  two_steps<Eigen::SimplicialLDLT<Sparse, Eigen::Upper>>(full, upper)));
}

static void lu_takes_a_self_adjoint_view() {
    Sparse full = grid(4, -1, -1);
    Sparse lower = full.triangularView<Eigen::Lower>();
    CaracalLU<Sparse> solver;
    solver.compute(lower.selfadjointView<Eigen::Lower>());
    VectorXd x = VectorXd::Random(N);
    CHECK(is_near<VectorXd>(solver.solve(full * x), x));
    CHECK(std::string(caracal_get_text(solver.handle(), "factorization")) == "cholesky");
}

/* ---- Matrices ---- */

template <typename Matrix, typename Scalar = typename Matrix::Scalar>
static void solves_uncompressed(Scalar below, double tolerance) {
    using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;
    Matrix A;
    fill_grid(A, Scalar(6), below, Scalar(-1));
    CHECK(!A.isCompressed());
    CaracalLU<Matrix> solver(A);
    Vector b = Vector::Random(N);
    Vector x = solver.solve(b);
    CHECK(is_near<Vector>(A * x, b, tolerance));
    x = solver.transpose().solve(b);
    CHECK(is_near<Vector>(A.transpose() * x, b, tolerance));
    x = solver.adjoint().solve(b);
    CHECK(is_near<Vector>(A.adjoint() * x, b, tolerance));
    CHECK(solver.info() == Eigen::Success);
}

static void takes_each_type_and_storage_order() {
    using Eigen::RowMajor;
    using Eigen::SparseMatrix;
    solves_uncompressed<Sparse>(0.5, 1e-13);
    solves_uncompressed<SparseMatrix<float, RowMajor, short>>(0.5F, 1e-5);
    solves_uncompressed<SparseMatrix<Complex, RowMajor, int64_t>>(Complex(0.5, 1), 1e-13);
    solves_uncompressed<SparseMatrix<std::complex<float>>>(std::complex<float>(0.5F, 1), 1e-5);
}

template <typename Matrix, int UpLo>
static void solves_hermitian() {
    ComplexSparse A;
    fill_grid(A, Complex(0.25), Complex(1, 2), Complex(1, -2));
    /* Neither the other triangle nor the diagonal's imaginary part may count. */
    Matrix stored;
    fill_grid(stored, Complex(0.25, 7), UpLo == Eigen::Lower ? Complex(1, 2) : Complex(9),
              UpLo == Eigen::Upper ? Complex(1, -2) : Complex(9));
    CaracalLDLT<Matrix, UpLo> solver(stored);
    Eigen::VectorXcd b = Eigen::VectorXcd::Random(N);
    Eigen::VectorXcd x = solver.solve(b);
    CHECK(is_near<Eigen::VectorXcd>(A * x, b));
    /* The spectrum is symmetric about 0.25, which is an eigenvalue SIDE times over. */
    CHECK(caracal_get_int(solver.handle(), "negative_eigenvalues") == (N - SIDE) / 2);
}

static void takes_a_hermitian_triangle() {
    solves_hermitian<ComplexSparse, Eigen::Lower>();
    solves_hermitian<Eigen::SparseMatrix<Complex, Eigen::RowMajor, int64_t>, Eigen::Upper>();
}

static void takes_an_empty_matrix() {
    CaracalLU<Sparse> solver(Sparse(0, 0));
    VectorXd x = solver.solve(VectorXd());
    CHECK(solver.info() == Eigen::Success && x.size() == 0);
}

static void reuses_the_analysis_until_the_pattern_changes() {
    CaracalLU<Sparse> solver;
    solver.analyzePattern(grid(NAN, NAN, NAN));
    CHECK(solver.info() == Eigen::Success);
    /* This applies from the next analysis, and so tells whether there was one. */
    caracal_set(solver.handle(), "ordering", "natural");
    VectorXd x = VectorXd::Random(N);
    for (double diagonal : {4, 5}) {
        Sparse A = grid(diagonal, -1.5, -0.5);
        solver.factorize(A);
        CHECK(is_near<VectorXd>(solver.solve(A * x), x));
        CHECK(std::string(caracal_get_text(solver.handle(), "ordering")) != "natural");
    }
    Sparse grown = grid(4, -1.5, -0.5);
    grown.insert(0, N - 1) = 1;
    solver.factorize(grown);
    CHECK(is_near<VectorXd>(solver.solve(grown * x), x));
    CHECK(std::string(caracal_get_text(solver.handle(), "ordering")) == "natural");
}

static void gives_the_determinant() {
    ComplexSparse A(2, 2);
    A.insert(0, 1) = Complex(0, 2);
    A.insert(1, 0) = 3;
    CaracalLU<ComplexSparse> solver(A);
    CHECK(std::abs(solver.determinant() - Complex(0, -6)) <= 1e-14);
    CHECK(std::abs(solver.signDeterminant() - Complex(0, -1)) <= 1e-14);
    CHECK(std::abs(solver.absDeterminant() - 6.0) <= 1e-14);
    CHECK(std::abs(solver.logAbsDeterminant() - std::log(6.0)) <= 1e-14);
}

/* A chain of springs hangs from a weak one. The determinant is the product of their stiffnesses. */
static void gives_a_doubtful_determinant() {
    VectorXd spring = VectorXd::LinSpaced(N, 0.7, 1.3);
    spring[0] = 1e-12;
    Sparse A(N, N);
    for (int i = 0; i + 1 < N; i++) {
        A.insert(i, i) = spring[i] + spring[i + 1];
        A.insert(i + 1, i) = -spring[i + 1];
    }
    A.insert(N - 1, N - 1) = spring[N - 1];
    Eigen::CaracalLDLT<Sparse> solver(A);
    CHECK(std::abs(solver.determinant() / spring.prod() - 1) <= 0.05);
    CHECK(solver.info() == Eigen::NoConvergence);
}

/* ---- Right-hand sides ---- */

static void takes_any_dense_right_hand_side() {
    Sparse A = grid(4, -1.5, -0.5);
    CaracalLU<Sparse> solver(A);
    MatrixXd X = MatrixXd::Random(N, 40);
    MatrixXd B = A * X;
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = B;
    by_rows = solver.solve(by_rows);
    CHECK(is_near<MatrixXd>(by_rows, X));

    MatrixXd tall = MatrixXd::Zero(N + 3, 40);
    tall.topRows(N) = B;
    tall.bottomRows(N) = solver.solve(tall.topRows(N));
    CHECK(is_near<MatrixXd>(tall.bottomRows(N), X));

    MatrixXd wide = B.transpose();
    CHECK(is_near<VectorXd>(solver.solve(wide.row(1).transpose()), X.col(1)));
    MatrixXd none = solver.solve(MatrixXd(int(N), 0));
    CHECK(solver.info() == Eigen::Success && none.cols() == 0);
}

static void takes_sparse_right_hand_sides() {
    Sparse A = grid(4, -1.5, -0.5);
    CaracalLU<Sparse> solver(A);
    Sparse X = solver.solve(A);
    CHECK(is_near<MatrixXd>(X, MatrixXd::Identity(N, N)));
    X = A.transpose();
    X = solver.transpose().solve(X);
    CHECK(is_near<MatrixXd>(X, MatrixXd::Identity(N, N)));
    Eigen::SparseVector<double> b = A.col(3);
    Eigen::SparseVector<double> x = solver.solve(b);
    CHECK(is_near<VectorXd>(x, VectorXd::Unit(N, 3)));
}

static void a_real_matrix_takes_complex_right_hand_sides() {
    using Eigen::MatrixXcd;
    using Eigen::VectorXcd;
    Sparse A = grid(4, -1, -1);
    CaracalLDLT<Sparse> ldlt(A);
    VectorXcd b = VectorXcd::Random(N);
    CHECK(is_near<VectorXcd>(ldlt.solve(b), Eigen::SimplicialLDLT<Sparse>(A).solve(b)));

    A = grid(4, -1.5, -0.5);
    CaracalLU<Sparse> lu(A);
    MatrixXcd X = MatrixXcd::Random(N, 3);
    CHECK(is_near<MatrixXcd>(lu.solve(A * X), X));
    CHECK(is_near<MatrixXcd>(lu.adjoint().solve(A.transpose() * X), X));
    ComplexSparse B = A.cast<Complex>() * Complex(1, 2);
    B = lu.solve(B);
    CHECK(is_near<MatrixXcd>(B, MatrixXcd::Identity(N, N) * Complex(1, 2)));

    /* Only the real part has no solution. */
    lu.compute(neumann());
    b = lu.solve(VectorXcd::Ones(N));
    CHECK(lu.info() == Eigen::NumericalIssue);
    CHECK(b.real().array().isNaN().all() && b.imag().array().isNaN().all());
}

static void threads_share_a_constant_solver() {
    Sparse A = grid(4, -1.5, -0.5);
    const CaracalLU<Sparse> solver(A);
    int right[2] = {0, 0};
    auto work = [&](int me) {
        for (int i = 0; i < N; i++) {
            VectorXd x = VectorXd::Unit(N, i) * (me + 1);
            right[me] += is_near<VectorXd>(solver.solve(A * x), x);
        }
    };
    std::thread other(work, 1);
    work(0);
    other.join();
    CHECK(right[0] == N && right[1] == N);
}

/* ---- Failures ---- */

static bool is_all_nan(const VectorXd &x) {
    return x.size() == N && x.array().isNaN().all();
}

static void a_failed_factorization_keeps_its_cause() {
    Sparse A = grid(4, -1, -2);
    A.col(5) *= 0;
    CaracalLU<Sparse> solver(A);
    CHECK(solver.info() == Eigen::NumericalIssue);
    CHECK(is_all_nan(solver.solve(VectorXd::Ones(N))) && std::isnan(solver.determinant()));
    CHECK(solver.status() == CARACAL_SINGULAR && !solver.lastErrorMessage().empty());
    solver.factorize(grid(NAN, -1, -2));
    CHECK(solver.info() == Eigen::NumericalIssue && solver.status() == CARACAL_NOT_FINITE);
    solver.factorize(grid(4, -1, -2));
    CHECK(solver.info() == Eigen::Success && solver.lastErrorMessage().empty());
    solver.compute(Sparse(N, N));
    CHECK(solver.info() == Eigen::NumericalIssue && is_all_nan(solver.solve(VectorXd::Ones(N))));
}

static void a_system_without_solutions_fails_in_the_solve() {
    Sparse A = neumann();
    CaracalLU<Sparse> solver(A);
    caracal_set(solver.handle(), "asynchronous", "on");
    CHECK(is_all_nan(solver.solve(VectorXd::Ones(N))));
    CHECK(solver.info() == Eigen::NumericalIssue);
    VectorXd b = A * VectorXd::Random(N);
    VectorXd x = solver.solve(b);
    CHECK(solver.info() == Eigen::Success && is_near<VectorXd>(A * x, b));

    /* Only the first column has no solution. */
    Sparse B = A;
    B.coeffRef(0, 0) += 1;
    Sparse X = solver.solve(B);
    CHECK(solver.info() == Eigen::NumericalIssue);
    CHECK(std::isnan(X.coeff(0, 0)) && std::isnan(X.coeff(0, N - 1)));
}

static void a_missed_tolerance_is_no_success() {
    CaracalLU<Sparse> solver(grid(4, -1.5, -0.5));
    caracal_set(solver.handle(), "tolerance", "1e-30");
    CHECK(is_all_nan(solver.solve(VectorXd::Random(N))));
    CHECK(solver.status() > 0 && solver.info() != Eigen::Success);
}

static void misuse_is_invalid_input() {
    CaracalLU<Sparse> solver;
    CHECK(solver.info() == Eigen::InvalidInput);
    solver.compute(Sparse(3, 4));
    CHECK(solver.info() == Eigen::InvalidInput);
    solver.compute(grid(4, -1, -1));
    solver.analyzePattern(grid(4, -1, -1));
    CHECK(is_all_nan(solver.solve(VectorXd::Ones(N))));
    CHECK(solver.info() == Eigen::InvalidInput && solver.status() == CARACAL_OUT_OF_ORDER);
}

int main() {
    RUN(replaces_sparse_lu);
    RUN(replaces_simplicial_ldlt);
    RUN(lu_takes_a_self_adjoint_view);
    RUN(takes_each_type_and_storage_order);
    RUN(takes_a_hermitian_triangle);
    RUN(takes_an_empty_matrix);
    RUN(reuses_the_analysis_until_the_pattern_changes);
    RUN(gives_the_determinant);
    RUN(gives_a_doubtful_determinant);
    RUN(takes_any_dense_right_hand_side);
    RUN(takes_sparse_right_hand_sides);
    RUN(a_real_matrix_takes_complex_right_hand_sides);
    RUN(threads_share_a_constant_solver);
    RUN(a_failed_factorization_keeps_its_cause);
    RUN(a_system_without_solutions_fails_in_the_solve);
    RUN(a_missed_tolerance_is_no_success);
    RUN(misuse_is_invalid_input);
    return check_exit_code();
}
