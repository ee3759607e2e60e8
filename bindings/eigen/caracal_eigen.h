/* Caracal as a sparse solver for Eigen 3.4 and 5:
 *
 *     Eigen::CaracalLU<Eigen::SparseMatrix<double>> solver(A);     in the place of SparseLU
 *     Eigen::CaracalLDLT<Eigen::SparseMatrix<double>> solver(A);   in the place of SimplicialLDLT
 *     x = solver.solve(b);
 *
 * Check info() after a solve too, because that is where a singular matrix usually shows.
 * Link Caracal, or define CARACAL_IMPLEMENTATION before this header in one source file. */
#ifndef CARACAL_EIGEN_H
#define CARACAL_EIGEN_H

#include "caracal.h"

#include <Eigen/SparseCore>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

namespace Eigen {

namespace caracal_detail {

/* Overloads, so that any other scalar fails to compile. */
inline int typeOf(const double *) {
    return CARACAL_DOUBLE;
}

inline int typeOf(const float *) {
    return CARACAL_FLOAT;
}

inline int typeOf(const std::complex<double> *) {
    return CARACAL_COMPLEX_DOUBLE;
}

inline int typeOf(const std::complex<float> *) {
    return CARACAL_COMPLEX_FLOAT;
}

template <typename Real>
void setParts(Real &number, double real, double) {
    number = static_cast<Real>(real);
}

template <typename Real>
void setParts(std::complex<Real> &number, double real, double imaginary) {
    number = std::complex<Real>(static_cast<Real>(real), static_cast<Real>(imaginary));
}

/* What transpose() and adjoint() return. It borrows the solver. */
template <typename Solver>
class TransposeView : public SparseSolverBase<TransposeView<Solver>> {
  public:
    using Scalar = typename Solver::Scalar;
    using StorageIndex = typename Solver::StorageIndex;
    enum { ColsAtCompileTime = Dynamic, MaxColsAtCompileTime = Dynamic };

    TransposeView(const Solver &solver, int op) : m_solver(solver), m_op(op) {
        this->m_isInitialized = true;
    }

    /* The base cannot be copied, and a function needs this to return a view before C++17. */
    TransposeView(const TransposeView &other) : TransposeView(other.m_solver, other.m_op) {
    }

    Index rows() const {
        return m_solver.cols();
    }

    Index cols() const {
        return m_solver.rows();
    }

    template <typename Rhs, typename Dest>
    void _solve_impl(const Rhs &B, Dest &X) const {
        m_solver._solve_impl(B, X, m_op);
    }

  private:
    const Solver &m_solver;
    int m_op;
};

} // namespace caracal_detail

/* Use it by the names CaracalLU and CaracalLDLT, below. UpLo_ is the part of a matrix that is read:
 * Lower or Upper for a self-adjoint one, and Lower | Upper for any. */
template <typename MatrixType_, int UpLo_>
class CaracalSolver : public SparseSolverBase<CaracalSolver<MatrixType_, UpLo_>> {
    static_assert(UpLo_ == Lower || UpLo_ == Upper || UpLo_ == (Lower | Upper),
                  "the part to read is Lower, Upper or Lower | Upper");

  public:
    using MatrixType = MatrixType_;
    using Scalar = typename MatrixType::Scalar;
    using RealScalar = typename MatrixType::RealScalar;
    using StorageIndex = typename MatrixType::StorageIndex;
    enum { UpLo = UpLo_, ColsAtCompileTime = Dynamic, MaxColsAtCompileTime = Dynamic };

    CaracalSolver() : m_solver(create(), caracal_destroy) {
        /* A call that comes too early shows in info(), so Eigen need not assert. */
        this->m_isInitialized = true;
    }

    explicit CaracalSolver(const MatrixType &matrix) : CaracalSolver() {
        compute(matrix);
    }

    Index rows() const {
        return m_pattern.rows;
    }

    Index cols() const {
        return m_pattern.cols;
    }

    /* The values are not looked at. */
    void analyzePattern(const MatrixType &matrix) {
        std::vector<Scalar> values;
        analyze(read(matrix, values), nullptr);
    }

    /* A pattern other than the analyzed one is analyzed first. */
    void factorize(const MatrixType &matrix) {
        std::vector<Scalar> values;
        Pattern pattern = read(matrix, values);
        if (!m_isAnalyzed || !(pattern == m_pattern)) {
            analyze(std::move(pattern), values.data());
        }
        if (m_isAnalyzed) {
            caracal_dense view = columns(values.data(), static_cast<Index>(values.size()), 1);
            m_isFactored = record(caracal_factor_view(blockingSolver(), &view));
        }
    }

    CaracalSolver &compute(const MatrixType &matrix) {
        m_isAnalyzed = false;
        factorize(matrix);
        return *this;
    }

    caracal_detail::TransposeView<CaracalSolver> transpose() const {
        return {*this, CARACAL_TRANSPOSE};
    }

    caracal_detail::TransposeView<CaracalSolver> adjoint() const {
        return {*this, CARACAL_CONJUGATE_TRANSPOSE};
    }

    /* The outcome of the last analysis, factorization, solve or determinant. */
    ComputationInfo info() const {
        switch (status()) {
        case CARACAL_OK:
            return Success;
        case CARACAL_INACCURATE:
            return NoConvergence;
        case CARACAL_ILL_CONDITIONED:
        case CARACAL_SINGULAR:
        case CARACAL_STRUCTURALLY_SINGULAR:
        case CARACAL_NOT_FINITE:
        case CARACAL_NOT_DEFINITE:
            return NumericalIssue;
        default:
            return InvalidInput;
        }
    }

    caracal_status status() const {
        std::lock_guard<std::mutex> lock(m_mutex);
        return m_status;
    }

    /* Empty after a success. */
    std::string lastErrorMessage() const {
        std::lock_guard<std::mutex> lock(m_mutex);
        return m_message;
    }

    /* The solver inside, for its options and results. It belongs to this object. */
    caracal_solver *handle() const {
        return m_solver.get();
    }

    /* These four are NaN after an error. A doubtful value is given, and info() tells. */
    Scalar determinant() const {
        Determinant d = findDeterminant();
        return d.sign * static_cast<RealScalar>(std::exp(d.logAbs));
    }

    Scalar absDeterminant() const {
        return static_cast<RealScalar>(std::exp(findDeterminant().logAbs));
    }

    Scalar logAbsDeterminant() const {
        return static_cast<RealScalar>(findDeterminant().logAbs);
    }

    Scalar signDeterminant() const {
        return findDeterminant().sign;
    }

    /* Eigen calls this to evaluate solve(). Much code never asks info() after a solve, so a failure
     * also leaves NaNs. */
    template <typename Rhs, typename Dest>
    void _solve_impl(const MatrixBase<Rhs> &B, MatrixBase<Dest> &X, int op = CARACAL_PLAIN) const {
        /* X may have any strides, and may overlap B in any way. */
        DenseOf<typename Rhs::Scalar> solution;
        if (solveColumns(op, B.derived(), solution)) {
            X = solution;
        } else {
            X.setConstant(notANumber<typename Rhs::Scalar>());
        }
    }

    /* Eigen's own loop takes four columns at a time, and would let a later success hide a failure.
     * After a failure, each column of X holds just one NaN, since a full X might not fit. */
    template <typename Rhs, typename Dest>
    void _solve_impl(const SparseMatrixBase<Rhs> &B, SparseMatrixBase<Dest> &X,
                     int op = CARACAL_PLAIN) const {
        using Number = typename Rhs::Scalar;
        using SparseColumns = SparseMatrix<Number, ColMajor, typename Dest::StorageIndex>;
        const Index columnsInOneSweep = 32;
        const SparseColumns loads = B.derived();
        SparseColumns result(cols(), loads.cols());
        DenseOf<Number> solution;
        bool isSolved = true;
        for (Index first = 0; isSolved && first < loads.cols(); first += columnsInOneSweep) {
            Index count = (std::min)(columnsInOneSweep, loads.cols() - first);
            isSolved = solveColumns(op, DenseOf<Number>(loads.middleCols(first, count)), solution);
            if (isSolved) {
                result.middleCols(first, count) = solution.sparseView();
            }
        }
        if (!isSolved) {
            result.setZero();
            for (Index j = 0; j < result.cols() && result.rows() > 0; j++) {
                result.insert(0, j) = notANumber<Number>();
            }
            result.makeCompressed();
        }
        X.derived() = result;
    }

  private:
    template <typename Number>
    using DenseOf = Matrix<Number, Dynamic, Dynamic, ColMajor>;
    using DenseMatrix = DenseOf<Scalar>;

    /* Compressed, in the matrix's own storage order. */
    struct Pattern {
        Index rows = 0;
        Index cols = 0;
        std::vector<int64_t> start;
        std::vector<int32_t> index; /* enough for the largest matrix that Caracal accepts */

        bool operator==(const Pattern &other) const {
            return rows == other.rows && cols == other.cols && start == other.start &&
                   index == other.index;
        }
    };

    struct Determinant {
        Scalar sign;
        double logAbs;
    };

    static constexpr bool readsOneTriangle = UpLo_ != (Lower | Upper);

    static caracal_solver *create() {
        caracal_options options = caracal_defaults();
        options.memory = CARACAL_MEMORY_HOST;
        return caracal_create(&options);
    }

    template <typename Number>
    static Number notANumber() {
        Number number;
        double nan = std::numeric_limits<double>::quiet_NaN();
        caracal_detail::setParts(number, nan, nan);
        return number;
    }

    static caracal_dense columns(const Scalar *values, Index rows, Index cols) {
        return caracal_columns(caracal_detail::typeOf(values), rows, cols, values);
    }

    /* Leaves out the gaps of an uncompressed matrix, and the triangle that is not to be read. */
    static Pattern read(const MatrixType &matrix, std::vector<Scalar> &values) {
        Pattern pattern;
        pattern.rows = matrix.rows();
        pattern.cols = matrix.cols();
        pattern.start.reserve(static_cast<size_t>(matrix.outerSize()) + 1);
        pattern.index.reserve(static_cast<size_t>(matrix.nonZeros()));
        values.reserve(static_cast<size_t>(matrix.nonZeros()));
        pattern.start.push_back(0);
        for (Index outer = 0; outer < matrix.outerSize(); outer++) {
            for (typename MatrixType::InnerIterator entry(matrix, outer); entry; ++entry) {
                bool isDiagonal = entry.row() == entry.col();
                if (isDiagonal || (UpLo_ & (entry.row() > entry.col() ? Lower : Upper))) {
                    /* Like SimplicialLDLT, take a self-adjoint diagonal to be real. */
                    bool isReal = isDiagonal && readsOneTriangle;
                    values.push_back(isReal ? Scalar(std::real(entry.value())) : entry.value());
                    pattern.index.push_back(static_cast<int32_t>(entry.index()));
                }
            }
            pattern.start.push_back(static_cast<int64_t>(values.size()));
        }
        return pattern;
    }

    /* Eigen needs each verdict at once, whatever was set through handle(). */
    caracal_solver *blockingSolver() const {
        caracal_set(handle(), "asynchronous", "off");
        return handle();
    }

    bool record(caracal_status status) const {
        m_status = status;
        m_message = status == CARACAL_OK ? "" : caracal_message(handle());
        return status == CARACAL_OK;
    }

    /* Without factors Caracal would say out_of_order, which tells less than why there are none. */
    bool hasFailedToFactor() const {
        return !m_isFactored && m_status != CARACAL_OK;
    }

    void analyze(Pattern pattern, const Scalar *values) {
        m_pattern = std::move(pattern);
        caracal_matrix A = caracal_matrix();
        A.rows = m_pattern.rows;
        A.cols = m_pattern.cols;
        A.start = m_pattern.start.data();
        A.start_type = CARACAL_INT64;
        if (MatrixType::IsRowMajor) {
            A.format = CARACAL_CSR;
            A.col = m_pattern.index.data();
        } else {
            A.format = CARACAL_CSC;
            A.row = m_pattern.index.data();
        }
        A.values = values;
        A.type = caracal_detail::typeOf(values);
        if (readsOneTriangle) {
            A.symmetry = NumTraits<Scalar>::IsComplex ? CARACAL_HERMITIAN : CARACAL_SYMMETRIC;
            A.triangle = UpLo_ == Lower ? CARACAL_LOWER : CARACAL_UPPER;
        }
        m_isFactored = false;
        m_isAnalyzed = record(caracal_analyze(blockingSolver(), &A));
    }

    bool solveColumns(int op, const Ref<const DenseMatrix> &B, DenseMatrix &X) const {
        X.resize(cols(), B.cols());
        caracal_dense loads = columns(B.data(), B.rows(), B.cols());
        caracal_dense solution = columns(X.data(), X.rows(), X.cols());
        loads.col_stride = B.cols() > 1 ? B.outerStride() : 0;
        std::lock_guard<std::mutex> lock(m_mutex);
        return !hasFailedToFactor() &&
               record(caracal_solve_view(blockingSolver(), op, &loads, &solution));
    }

    /* A complex B for a real matrix. Its two parts go in one solve, and so share one status. */
    template <typename Rhs, typename Number,
              typename = typename std::enable_if<!std::is_same<Number, Scalar>::value>::type>
    bool solveColumns(int op, const Rhs &B, DenseOf<Number> &X) const {
        static_assert(std::is_same<Number, std::complex<Scalar>>::value,
                      "b has the matrix's scalar, or is complex in the same precision");
        X = B; /* an expression is evaluated only once */
        DenseMatrix parts(X.rows(), 2 * X.cols());
        parts.leftCols(X.cols()) = X.real();
        parts.rightCols(X.cols()) = X.imag();
        DenseMatrix solution;
        if (!solveColumns(op, parts, solution)) {
            return false;
        }
        X.real() = solution.leftCols(X.cols());
        X.imag() = solution.rightCols(X.cols());
        return true;
    }

    Determinant findDeterminant() const {
        double sign[2] = {0, 0};
        Determinant d = {Scalar(0), 0};
        std::lock_guard<std::mutex> lock(m_mutex);
        if (!hasFailedToFactor()) {
            record(caracal_determinant(handle(), sign, &d.logAbs));
        }
        if (!m_isFactored || m_status < CARACAL_OK) {
            return {notANumber<Scalar>(), std::numeric_limits<double>::quiet_NaN()};
        }
        caracal_detail::setParts(d.sign, sign[0], sign[1]);
        return d;
    }

    std::unique_ptr<caracal_solver, void (*)(caracal_solver *)> m_solver;
    Pattern m_pattern; /* of the last analysis */
    bool m_isAnalyzed = false;
    bool m_isFactored = false;
    /* Threads may share a constant solver of Eigen's, but Caracal takes one call at a time. */
    mutable std::mutex m_mutex;
    mutable caracal_status m_status = CARACAL_OUT_OF_ORDER;
    mutable std::string m_message = "no matrix has been factored";
};

/* These have the parameters of SparseLU and SimplicialLDLT, but Caracal chooses its own ordering.
 * They need two names. The second parameter is a type in one and a number in the other, which no
 * template can accept both of. And a stored triangle could as well be a triangular matrix. */
template <typename MatrixType, typename Ordering = void>
using CaracalLU = CaracalSolver<MatrixType, Lower | Upper>;

template <typename MatrixType, int UpLo = Lower, typename Ordering = void>
using CaracalLDLT = CaracalSolver<MatrixType, UpLo>;

} // namespace Eigen

#endif /* CARACAL_EIGEN_H */
