# A key is named in any spelling, refused if the zone cannot have it, and shown in whole characters.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use IO::Socket::INET;
use Test::Api;
use Test::Traffic;

my @VARIABLES = qw(binary_remote_addr remote_addr realip_remote_addr proxy_protocol_addr limit_traffic_addr);
my $zones     = join '', map { <<"ZONES" } @VARIABLES;
    limit_traffic_count_zone \$$_ zone=$_:1m limit=1000 window=1h;
    limit_traffic_rules_zone zone=rules_$_:1m file=rules.json top=20 { client \$$_; }
ZONES
my $locations = join '', map { <<"LOCATIONS" } @VARIABLES;
    location = /$_       { limit_traffic_count zone=$_; empty_gif; }
    location = /rules_$_ { limit_traffic_rules zone=rules_$_; empty_gif; }
LOCATIONS
my $rules = rules_text({ name => 'each', per => ['client'] });
my $nginx = nginx(files => { 'rules.json' => $rules }, http_config => $zones . <<'HTTP', config => $locations . <<'SERVER')->start;
    limit_traffic_count_zone $limit_traffic_addr zone=wide:1m limit=9 window=1h;
    limit_traffic_count_zone all zone=constant:1m limit=1 window=1h;
    limit_traffic_count_zone $http_x_key zone=text:1m limit=1 window=1h top=20;
    limit_traffic_rules_zone zone=rules_text:1m file=rules.json top=20 { client $http_x_key; }
HTTP
    listen 127.0.0.1:$TEST_NGINX_PORT_proxied proxy_protocol;
    set_real_ip_from 127.0.0.1;
    real_ip_header   proxy_protocol;
    location /limits/ { limit_traffic_api write=on; }
    location /wide    { limit_traffic_count zone=wide; limit_traffic_addr_prefix 24 48; empty_gif; }
    location /text    { limit_traffic_count zone=text; limit_traffic_rules zone=rules_text; empty_gif; }
SERVER

sub ask_behind_proxy {
    my ($zone, $header) = @_;
    my $socket = IO::Socket::INET->new('127.0.0.1:' . $nginx->port('proxied')) or die "connect: $!";
    print {$socket} $header, "GET /$zone HTTP/1.0\r\n\r\n";
    return (split ' ', <$socket>)[1];
}

# In version 2 of the PROXY protocol an address is binary, so nginx chooses its spelling.
sub status_for {
    my ($zone, $address) = @_;
    my $is_v6 = $address =~ /:/;
    my $body  = Socket::inet_pton($is_v6 ? Socket::AF_INET6 : Socket::AF_INET, $address) x 2 . pack 'nn', 1, 1;
    return ask_behind_proxy($zone, "\r\n\r\n\0\r\nQUIT\n" . pack 'CC n/a*', 0x21, $is_v6 ? 0x21 : 0x11, $body);
}

for my $variable (@VARIABLES) {
    subtest $variable => sub {
        my @bad = ('1.2.3.400', '1.2.3', '01.2.3.4', '1.2.3.4+', '1.2.3.4:80', '1.2.3.4/33', 'g::1234', 'localhost');
        push @bad, 'unix:' if $variable eq 'proxy_protocol_addr';
        for my $call ("PUT $variable/bans?for=1h&key", "DELETE $variable/bans?key", "GET $variable/keys?key",
            "POST $variable/keys?cost=1&key", "DELETE $variable/keys?key", "PUT rules_$variable/bans?for=1h&rule=each&client")
        {
            my @networks = $call =~ m{/bans\?.*\bkey\z} ? () : ('10.0.0.0/8', '2001:db8::/48');    # a network can only be banned
            is_deeply [ grep { fault($nginx, "$call=$_") !~ /^400 "\w+" must be an IP address/ } @bad, @networks ], [], "$call: 400";
        }

        # This one is the address of the proxy.
        my @spellings = $variable eq 'realip_remote_addr'
            ? '127.0.0.1/32'
            : qw(192.0.2.1/32 2001:0DB8:0:0:0:0:0:A ::FFFF:c000:202 ::102:304 ::102 0:0::1 1:0:0:2:0:0:0:3 1:0:2:3:4:5:6:7);
        for my $spelling (@spellings) {
            my $address = $spelling =~ s{/32}{}r;
            my $client  = $variable eq 'limit_traffic_addr' && $address =~ /:/ && $address !~ /FFFF/ ? "$address/64" : $spelling;
            for my $case ([ $variable, "key=$spelling" ], [ "rules_$variable", "rule=each&client=$client" ]) {
                my ($zone, $key) = @$case;
                api($nginx, "PUT $zone/bans?$key&for=1h");
                my $while_banned = status_for($zone, $address);
                api($nginx, "DELETE $zone/bans?" . api($nginx, "GET $zone/bans")->{bans}[0]{query});
                is "$while_banned " . status_for($zone, $address), '503 200', "$key is banned, and lifted as listed";
            }
        }
    };
}

ask_behind_proxy('proxy_protocol_addr', "PROXY TCP6 2001:DB8:0::B ::1 1 1\r\n");
my ($odd) = grep { $_->{key} eq '2001:DB8:0::B' } @{ api($nginx, 'GET proxy_protocol_addr/top')->{top} };
is api($nginx, "GET proxy_protocol_addr/keys?$odd->{query}")->{limits}[0]{used}, 1, "a proxy's own spelling has a query";

is api($nginx, 'PUT wide/bans?key=192.0.2.7&for=1h')->{key}, '192.0.2.0/24', 'an address is masked as where the zone is used';
is status_for('wide', '192.0.2.8'),                          503,            'so its ban holds';
is fault($nginx, 'GET wide/keys?key=192.0.2.7/32'), '400 "key" must be an IP address with /24 in this zone', 'no other length is taken';

is fault($nginx, 'PUT constant/bans?key=other&for=1h'), '400 "key" must be "all" in this zone', 'a constant key is the only one';
is fault($nginx, 'PUT constant/bans?key=all&for=1h'),   200,                                    'and is taken';

# One of these lengths puts the cut at each place in a character, and in its percent escapes.
$nginx->get('/text', 'X-Key' => 'x' x $_ . "\xe2\x82\xac" x 100) for 1 .. 9;
for my $zone (qw(text rules_text)) {
    my @keys = map { $_->{key} } @{ api($nginx, "GET $zone/top")->{top} };
    is scalar(grep { /x\x{20ac}+\x{2026}\z/ } @keys), 9, "$zone cuts a long key between characters";
}

$nginx->finish;
done_testing;
