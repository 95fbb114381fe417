ACLOCAL_AMFLAGS = -I .aux/m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src -I$(top_srcdir)/tests \
	$(CHECK_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
# Libtool would compile each file again without -fPIC, though both libraries are made from these.
AM_LIBTOOLFLAGS = --tag=disable-static

include_HEADERS = include/everbloom.h
pkgconfig_DATA = src/everbloom.pc

# Each folder's local.am adds to these.
bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE src/everbloom.map tools/common.sh tools/quickstart tools/test
EXTRA_DIST += README.md docs/architecture.md docs/filters.md docs/format.md docs/guarantees.md \
	docs/guide.md docs/install.md docs/locks.md docs/operations.md docs/performance.md \
	docs/performance.svg docs/redis.md docs/server.md docs/switching.md docs/upgrading.md

include src/local.am
include src/redis/local.am
include tools/everbloom/local.am
include tools/serve/local.am
include tools/bench/local.am
include tools/package/local.am
include tests/local.am
# The longest test, so it must not be the last to start.
include tests/serve/local.am
include tests/kind/local.am
include tests/crash/local.am
include tests/pause/local.am
include tests/recovery/local.am
include tests/foreign/local.am
include tests/samples/local.am
include tests/redis/local.am
include tests/cli/local.am
include src/python/local.am
include docs/examples/local.am
include docs/man/library.am

# An archive ignores hidden visibility, so a program's own names could clash with our internal
# ones. The installed archive is therefore one object, in which only evb_ symbols are global.
# It links what the shared library loads on first use, so libtool's file must name those too.
install-exec-hook:
	archive='$(DESTDIR)$(libdir)/libeverbloom.a'; test ! -f "$$archive" || { \
	    $(AR) d "$$archive" libcore_la-late.o \
	        $$($(AR) t src/.libs/liblinked.a | sed s/liblinked/libcore/) && \
	    $(CC) $(CFLAGS) -r -nostdlib -o whole-library.o \
	        -Wl,--whole-archive "$$archive" src/.libs/liblinked.a && \
	    $(OBJCOPY) --wildcard --keep-global-symbol='evb_*' whole-library.o && \
	    rm "$$archive" && $(AR) crs "$$archive" whole-library.o && rm whole-library.o && \
	    $(SED) -i "/^dependency_libs=/s|'\$$| $(HIREDIS_LIBS) $(CRYPTO_LIBS)'|" \
	        '$(DESTDIR)$(libdir)/libeverbloom.la'; }
