AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_CXX
AC_CHECK_FUNCS([memcpy absent_function])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
