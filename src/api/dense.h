/* ---- Dense LU ---- */
