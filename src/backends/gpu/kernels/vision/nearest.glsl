// Resizes to the nearest pixel. SOURCE_k looks a position of axis k up in a table, or divides it if
// each pixel is only repeated.

#define SOURCE(k, position) SOURCE_##k((position))
#include "remap.glsl"
