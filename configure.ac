AC_PREREQ([2.69])
AC_INIT([everbloom], [1.2.0])
AC_CONFIG_SRCDIR([include/everbloom.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AM_CONDITIONAL([WITH_ARCHIVE], [test "$enable_static" = yes])

PKG_INSTALLDIR
dnl Later releases of LMDB have other file formats.
PKG_CHECK_MODULES([LMDB], [lmdb >= 0.9 lmdb < 0.9.90])
dnl XXH3's output is fixed from 0.8.0 on, and it is part of the file format.
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8.0])
PKG_CHECK_MODULES([UTF8PROC], [libutf8proc])
dnl For the digests of imported pybloom_live filters.
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 1.1.1])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([FORMATS], [simdjson >= 3.0 zlib libzstd >= 1.4 liblzma])
AC_CHECK_LIB([bz2], [BZ2_bzDecompress], [AC_SUBST([BZIP2_LIBS], [-lbz2])], [AC_MSG_ERROR([libbz2 is missing])])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])], [AC_MSG_ERROR([libcsv is missing])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
    [AC_MSG_WARN([Check is missing, so "make check" will leave out the tests of the library])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_WITH([redis],
    [AS_HELP_STRING([--without-redis], [leave out the Redis back end (default: built if hiredis and OpenSSL are found)])])
AS_IF([test "$with_redis" != no],
    [PKG_CHECK_MODULES([HIREDIS], [hiredis openssl >= 1.1.1], [with_redis=yes],
        [AS_IF([test "$with_redis" = yes], [AC_MSG_ERROR([hiredis or OpenSSL is missing])])])])
AM_CONDITIONAL([WITH_REDIS], [test "$with_redis" = yes])

AC_ARG_WITH([server],
    [AS_HELP_STRING([--without-server], [leave out "everbloom serve" (default: built if libevent and OpenSSL are found)])])
AS_IF([test "$with_server" != no],
    [PKG_CHECK_MODULES([SERVER], [libevent_core >= 2.1 libevent_pthreads openssl >= 1.1.1], [with_server=yes],
        [AS_IF([test "$with_server" = yes], [AC_MSG_ERROR([libevent or OpenSSL is missing])])])])
AM_CONDITIONAL([WITH_SERVER], [test "$with_server" = yes])

dnl EVB_FIND_SONAME(VARIABLE, LIBRARY, FUNCTION, FLAGS): the file that linking would ask for.
AC_DEFUN([EVB_FIND_SONAME], [
    AC_MSG_CHECKING([for the soname of $2])
    saved_libs=$LIBS LIBS="$4 $LIBS" $1=
    AC_LINK_IFELSE([AC_LANG_CALL([], [$3])],
        [$1=$($OBJDUMP -p conftest$EXEEXT | sed -n 's/^ *NEEDED  *\($2[[.-]].*\)/\1/p')])
    LIBS=$saved_libs
    AC_MSG_RESULT([${$1:-none}])
    AS_IF([test -z "$$1"], [load_late=no])
    AC_SUBST([$1])
    LATE_CPPFLAGS="$LATE_CPPFLAGS -D$1=\\\"$$1\\\""])

dnl OpenSSL and hiredis are loaded on first use (src/base/late.h), unless the build or one of them
dnl is static.
load_late=$enable_shared
EVB_FIND_SONAME([SONAME_CRYPTO], [libcrypto], [SHA256_Init], [$CRYPTO_LIBS])
AS_IF([test "$with_redis" = yes], [
    EVB_FIND_SONAME([SONAME_HIREDIS], [libhiredis], [redisReaderCreate], [$HIREDIS_LIBS])
    EVB_FIND_SONAME([SONAME_SSL], [libssl], [SSL_new], [$HIREDIS_LIBS])])
LATE_LIBS=-ldl
for flag in $HIREDIS_LIBS $CRYPTO_LIBS; do
    dnl The other flags stay, as they may give a path to search at run time.
    AS_CASE([$load_late$flag], [yes-l*], [], [LATE_LIBS="$LATE_LIBS $flag"])
done
AS_IF([test "$load_late" = yes], [LATE_CPPFLAGS="-DEVB_LOAD_LATE$LATE_CPPFLAGS"], [LATE_CPPFLAGS=])
AC_SUBST([LATE_CPPFLAGS])
AC_SUBST([LATE_LIBS])

AC_CONFIG_FILES([Makefile src/everbloom.pc])
AC_OUTPUT
