# Who may call the API, and who may write.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use MIME::Base64 qw(encode_base64);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(connect_to);

my @READS  = ('', 'metrics', 'v1/zones', 'nope', map { "v1/zones/z$_" } '', qw(/top /bans /keys?key=a));
my @WRITES = map { s{ }{ v1/zones/z/}r } 'PUT bans?key=new&for=1h', 'DELETE bans?key=banned', 'DELETE keys?key=banned', 'POST keys?key=new&cost=5';

my $nginx = nginx(files => { users => "admin:{PLAIN}secret\n" }, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone $arg_key zone=z:1m limit=5 window=1h;
    limit_traffic_count_zone all zone=closed:1m limit=0 window=1h;
HTTP
    listen 127.0.0.1:$TEST_NGINX_PORT_balanced proxy_protocol;
    listen unix:$TEST_NGINX_SERVER_ROOT/socket;
    limit_traffic_count zone=closed;

    # This reads the address before a location's realip changes it.
    set $first_address $remote_addr;

    location /limits/    { limit_traffic_api write=on; set_real_ip_from 127.0.0.1; real_ip_header X-Client; }
    location /read-only/ { limit_traffic_api; }
    location /remote/    { limit_traffic_api remote=on; set_real_ip_from 127.0.0.1; real_ip_header X-Client; }
    location /denied/    { limit_traffic_api; deny all; }
    location /any/       { limit_traffic_api; satisfy any; allow all; }
    location /guarded/   {
        limit_traffic_api write=on;
        limit_except GET { auth_basic limits; auth_basic_user_file users; }
    }
    location /proxy/ {
        limit_traffic_count off;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/limits/;
    }
SERVER

sub statuses_at {
    my ($prefix, $calls, %headers) = @_;
    return join ' ', map { $nginx->request(s{ }{ $prefix}r, headers => [%headers])->{status} } @$calls;
}

sub refuses_all {
    my ($name, $prefix, $calls, %headers) = @_;
    return is statuses_at($prefix, $calls, %headers), join(' ', (403) x @$calls), $name;
}

sub status_behind_balancer {
    my ($address) = @_;
    my $socket = connect_to($nginx->port('balanced'));
    print {$socket} "PROXY TCP4 $address 127.0.0.1 1234 80\r\nGET /limits/metrics HTTP/1.0\r\nX-Client: 127.0.0.1\r\n\r\n";
    return (split ' ', readline $socket)[1];
}

my @gets = map { "GET $_" } @READS;
api($nginx, 'PUT z/bans?key=banned&for=1h');
is $nginx->statuses('/'), 503, 'the site refuses everyone';
is statuses_at('/limits/', \@gets), '200 200 200 404 200 200 200 200', 'but the API inherits no limits';
like +(run({}, qw(curl -s --unix-socket), $nginx->path('socket'), 'http://localhost/limits/metrics'))[1], qr/^# HELP/, 'a unix socket is local';
is call($nginx, 'GET metrics', 'X-Client' => $_)->{status}, 200, "so is $_" for qw(127.0.0.9 ::1 ::ffff:127.0.0.1);

my @all = (@gets, @WRITES);
refuses_all("a caller at $_ is refused", '/limits/', \@all, 'X-Client' => $_) for qw(192.0.2.1 2001:db8::1 ::ffff:192.0.2.1);
refuses_all("so is one with $_->[0]: $_->[1]", '/limits/', \@all, @$_)
    for [ 'X-Forwarded-For' => '127.0.0.1' ], [ 'X-Forwarded-For' => '' ], [ Forwarded => 'for=127.0.0.1' ];
refuses_all('and one that comes through a proxy', '/proxy/', \@all);
refuses_all('whatever satisfy says', '/any/', \@gets, Forwarded => 'for=192.0.2.1');
is join(' ', map { status_behind_balancer($_) } qw(192.0.2.1 127.0.0.1)), '403 200', "a balancer's client counts, though realip hides it";
like call($nginx, 'GET metrics', Forwarded => 'for=a')->{json}{error}, qr/remote=on/, 'the refusal names the remedy';
is statuses_at('/remote/', ['GET metrics'], 'X-Client' => '192.0.2.1', Forwarded => 'for=a'), 200, 'which lets such callers in';

refuses_all("$_ takes no write", $_, [ @WRITES, 'PATCH v1/zones/z', 'POST metrics' ]) for qw(/read-only/ /remote/);
refuses_all("nor does write=on with $_->[0]: $_->[1]", '/limits/', \@WRITES, @$_)
    for (map { [ 'Sec-Fetch-Site' => $_ ] } qw(cross-site same-site)), map { [ Origin => $_ ] } qw(http://example.com null);
refuses_all('deny applies on top', '/denied/', \@gets);
is statuses_at('/guarded/', [ 'GET metrics', @WRITES ]), '200 401 401 401 401', 'and so does auth_basic';

is api($nginx, 'GET z/bans')->{total},                    1,     'after all that, there is still one ban';
is api($nginx, 'GET z/keys?key=new')->{banned_for},       undef, 'the old one';
is api($nginx, 'GET z/keys?key=new')->{limits}[0]{used}, 0,     'and nothing is charged';

is statuses_at('/guarded/', \@WRITES, Authorization => 'Basic ' . encode_base64('admin:secret', '')), '200 200 200 200', 'a password opens';
is statuses_at('/limits/', \@WRITES, @$_), '200 200 200 200', "the API's own page may write, with $_->[0]"
    for [ 'Sec-Fetch-Site' => 'same-origin' ], [ Origin => 'http://localhost' ];

$nginx->finish;
done_testing;
