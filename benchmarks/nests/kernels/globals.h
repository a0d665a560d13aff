/* The driver defines these, so that every build works on the same memory. */
enum { SENSORS = 3200, CELLS = 1600, ACCOUNTS = 10000000, SLOTS = 40000000 };
extern int readings[SENSORS][SENSORS];
extern double tracer[CELLS][CELLS], moved[CELLS][CELLS];
extern int account_ids[ACCOUNTS];
