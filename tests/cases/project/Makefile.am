check_PROGRAMS = program
program_SOURCES = check.cpp scale.c
TESTS = program
