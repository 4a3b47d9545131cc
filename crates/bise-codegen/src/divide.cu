#ifdef __CUDA_ARCH__
// The quotient that `/` gives. The compiler's own code takes its slow path for a zero dividend, and shares no inverse.
BISE_ROUTINE double bise_divide_any(double x, double y) { return x / y; }
BISE_HELPER double bise_inverse(double y) {
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(y));
    inverse = __hiloint2double(__double2hiint(inverse), 1);
    const double error = fma(-y, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    return fma(inverse, fma(-y, inverse, 1.0), inverse);
}
// A number's upper half, read as a float, shows whether it is close to an end of the range.
BISE_HELPER float bise_head(double x) { return __int_as_float(__double2hiint(x)); }
BISE_HELPER bool bise_is_extreme(double x, double y, double quotient) {
    return fabsf(bise_head(x)) < 0x1.cp-121f | !(fabsf(fmaf(0.0f, bise_head(y), bise_head(quotient))) > 0x1p-129f);
}
BISE_HELPER double bise_divide(double x, double y, double inverse) {
    const double near = x * inverse;
    double exact = fma(inverse, fma(-y, near, x), near);
    if (bise_is_extreme(x, y, exact)) exact = x == 0 && near == 0 ? near : bise_divide_any(x, y);
    return exact;
}
// Without a branch. The result is wrong only where it raises `doubt`.
BISE_HELPER double bise_guess(double x, double y, double inverse, bool *doubt) {
    const double near = x * inverse, exact = fma(inverse, fma(-y, near, x), near);
    *doubt |= bise_is_extreme(x, y, exact) & (fabs(x) + fabs(near) != 0);
    return copysign(exact, near);
}
#else
#define bise_divide(x, y, inverse) ((x) / (y))
#define bise_guess(x, y, inverse, doubt) (*(doubt) |= (y) == 0, (y) == 0 ? 0.0 : (x) / (y))
#endif
