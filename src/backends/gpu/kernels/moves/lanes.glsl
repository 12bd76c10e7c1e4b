// Lets one kernel serve rows that 4 divides, by 16-byte accesses, and all others. `Lanes` holds
// LANES neighbouring elements, which is 4 or 1.

#if LANES == 4
#define LOAD_LANES(name, i) load4_##name(i)
#define STORE_LANES(name, i, v) store4_##name(i, v)
#define EPILOGUE_LANES(i, v) epilogue4(i, v)
#define LANE(v, l) v[l]
#else
#define LOAD_LANES(name, i) load_##name(i)
#define STORE_LANES(name, i, v) store_##name(i, v)
#define EPILOGUE_LANES(i, v) epilogue(i, v)
#define LANE(v, l) v
#endif
