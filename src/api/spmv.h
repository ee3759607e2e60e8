/* ---- Sparse products ---- */
