# make demo     start the vendored nginx and watch the three limiters work
#                 PORT=18080         the loopback port to use
#                 KEEP=1             then keep traffic flowing, for the status page, until Ctrl-C
# make module   build dist/ngx_http_limit_traffic_module.so for the installed nginx
#                 NGINX=FILE         its binary, if not the one on PATH
#                 NGINX_SOURCE=DIR   its source, if it is not Debian's or Ubuntu's package
# make install  put that module in nginx's modules directory; takes the same, and DESTDIR
#                 MODULES_DIR=DIR    that directory, if not the one in `nginx -V`
# make cli      build dist/limit-traffic, which chooses limits from an access log; needs no nginx
# make deb      package both in dist/, for Debian's or Ubuntu's nginx
# make test     every check: lint, test-unit, test-library, test-loom, test-vendored and
#               test-installed, each of which also runs alone
#                 TESTS="t/a.t ..."  only these integration tests
# make soak     mixed load through 100 worker kills and 100 reloads, on the nginx of `make module`
#                 ROUNDS=100         that many of each
# make test-valgrind   the integration tests with the vendored nginx under valgrind; takes TESTS
# make test-matrix   the integration tests on the nginx of `make module`; leaves dist/ alone, and takes TESTS
#                 STORES="FILE ..."  Redis and Valkey servers; the tests with a store run on each
# make test-aarch64   the core's tests and some integration tests for AArch64, under qemu-user; takes TESTS, and
#                     needs Debian on x86-64 and Rust's target aarch64-unknown-linux-gnu
# make test-packaging   try `make deb`, `make install`, --add-dynamic-module and `cargo install`
# make fuzz     run every fuzzer; needs nightly Rust and cargo-fuzz
#                 FUZZ_SECONDS=30    that long each
#                 FUZZERS="NAME ..." only these
# make bench    our cost beside stock's, on the nginx of `make module`
#                 ROWS="NAME ..."    only these tables or rows; `python3 -m bench --help` lists them
#                 MODULE=FILE        a module already built for NGINX
#                 LUA_LIMIT=DIR      a copy of lua-resty-limit-traffic, as a further column
#                 PROFILES=DIR       keep callgrind's profiles there
#                 QUICK=1            a fifth of the rounds

.PHONY: demo module install cli deb test lint test-unit test-library test-loom test-vendored test-installed test-valgrind test-matrix test-aarch64 test-packaging soak fuzz bench clean
# The builds share one target directory, and the tests measure time.
.NOTPARALLEL:

demo module install cli deb test-matrix test-aarch64 test-packaging lint fuzz bench:
	@scripts/$@.sh

test:
	@scripts/test-all.sh

test-unit test-vendored test-installed test-valgrind soak:
	@scripts/test.sh $(@:test-%=%)

test-library:
	@scripts/test-library.sh

test-loom:
	@scripts/loom.sh

clean:
	rm -rf build dist target
