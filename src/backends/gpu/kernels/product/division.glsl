// Division of what is not negative, which is cheaper without a sign.

inline int quotient(int a, int b) { return int(uint(a) / uint(b)); }
inline int modulo(int a, int b) { return int(uint(a) % uint(b)); }
