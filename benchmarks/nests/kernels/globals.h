/* The driver defines these, so that every build works on the same memory. */
enum { SENSORS = 3200, CELLS = 1600 };
extern int readings[SENSORS][SENSORS];
extern double tracer[CELLS][CELLS], moved[CELLS][CELLS];
