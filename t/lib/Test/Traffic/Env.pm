package Test::Traffic::Env;

# What the environment asks of a test run.

use strict;
use warnings;

use Exporter 'import';
use File::Spec;

our @EXPORT_OK = qw(nginx_binary nginx_version module_path cli_path stream_module_path use_http2 use_valgrind is_emulated time_scale);

sub nginx_binary { return _required_file('TEST_NGINX_BINARY') }
sub module_path  { return _required_file('TEST_NGINX_MODULE') }
sub cli_path     { return _required_file('TEST_NGINX_CLI') }
sub use_http2    { return $ENV{TEST_NGINX_USE_HTTP2}    ? 1 : 0 }
sub use_valgrind { return $ENV{TEST_NGINX_USE_VALGRIND} ? 1 : 0 }
sub is_emulated  { return use_valgrind() || $ENV{TEST_NGINX_USE_QEMU} ? 1 : 0 }
sub time_scale   { return is_emulated() ? 10 : 1 }

# As nginx's own `nginx_version`: 1.25.1 is 1_025_001.
sub nginx_version {
    my $binary = nginx_binary();
    my ($major, $minor, $patch) = qx{\Q$binary\E -v 2>&1} =~ m{/(\d+)\.(\d+)\.(\d+)}
        or die "$binary does not report a version\n";
    return $major * 1_000_000 + $minor * 1_000 + $patch;
}

# nginx's own stream module, or nothing if that is linked in.
sub stream_module_path {
    my $binary = nginx_binary();
    my $build  = qx{\Q$binary\E -V 2>&1};
    return if $build !~ /--with-stream=dynamic\b/;
    my ($directory) = $build =~ /--modules-path=(\S+)/ or die "$binary does not report where its modules are\n";
    return "$directory/ngx_stream_module.so";
}

sub _required_file {
    my ($name) = @_;
    my $path = $ENV{$name} or die "$name is not set; see t/README.md\n";
    -f $path or die "$name: \"$path\" does not exist\n";
    return File::Spec->rel2abs($path);
}

1;
