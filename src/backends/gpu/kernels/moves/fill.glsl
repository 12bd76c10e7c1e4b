// Sets each element to the bits VALUE.

inline Lanes pick(int i) { return Lanes(VALUE); }

#include "pick.glsl"
