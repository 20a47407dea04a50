package Test::Bans;

# A site with the API at /limits/, whose clients name their own addresses.

use strict;
use warnings;

use Exporter 'import';
use List::Util qw(pairmap);

use Test::Api;
use Test::Store;
use Test::Traffic::Server;
use Test::Traffic::Util qw(wait_until);

our @EXPORT = qw(site local_and_stored statuses_from listed earn_ban end_ban);

# A running nginx. With `url` it has that store. Each `KEPT` in `http_config` becomes `store=s`, or else nothing.
sub site {
    my (%options) = @_;
    my $url = delete $options{url};
    $options{http_config} = "set_real_ip_from 127.0.0.1;\n" . $options{http_config} =~ s/\bKEPT\b/$url ? 'store=s' : ''/ger;
    $options{config} .= "\nlocation /limits/ { limit_traffic_api write=on; }";
    return $url ? machine($url, %options) : Test::Traffic::Server->new(%options)->start;
}

# Runs each NAME => CODE twice. CODE is given the options of `site`: none, and then those for a store of its own.
sub local_and_stored {
    my (@tests) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return side_by_side(pairmap { ($a => $b, "$a, with a store" => _with_store($b)) } @tests);
}

sub _with_store {
    my ($test) = @_;
    return sub { my $redis = redis(); $test->(url => $redis->url) };
}

sub statuses_from {
    my ($nginx, $path, @addresses) = @_;
    return join ' ', map { $nginx->get($path, 'X-Real-IP' => $_)->{status} } @addresses;
}

# The text of the zone's bans, sorted.
sub listed {
    my ($nginx, $zone) = @_;
    return join ' ', sort map { $_->{key} // 'unnamed' } @{ api($nginx, "GET $zone/bans")->{bans} };
}

# Sends a request that must start a ban, and returns its length in seconds.
sub earn_ban {
    my ($nginx, $path, %headers) = @_;
    my $log = $nginx->error_log->from_now;
    $nginx->get($path, %headers);
    return (map { /banning key for ([\d.]+)s/ } $log->wait_for('banning key'))[0];
}

# Ends a ban as time would. Lifting it would also forget the key's history.
sub end_ban {
    my ($nginx, $zone, $key) = @_;
    api($nginx, "PUT $zone/bans?$key&for=1ms");
    return wait_until('the ban to end', sub { !api($nginx, "GET $zone/keys?$key")->{banned_for} });
}

1;
