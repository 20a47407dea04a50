# What state_file= keeps of networks, histories, distinct values and normalized keys.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Store;
use Test::Traffic;
use Test::Traffic::StateFile;

my @ZONES = qw(net grow names);

sub start {
    my $nginx = site(http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $limit_traffic_addr_24_56 zone=net:64k limit=1 window=1d state_file=net.state;
    limit_traffic_count_zone $arg_k zone=grow:64k  limit=0 window=1d ban=1m,10m,1d ban_memory=1d state_file=grow.state;
    limit_traffic_count_zone $arg_k zone=names:64k limit=2 window=1d distinct=$arg_v normalize state_file=names.state;
    limit_traffic_log_interval 1h;
HTTP
    location /net   { limit_traffic_count zone=net; empty_gif; }
    location /grow  { limit_traffic_count zone=grow; }
    location /names { limit_traffic_count zone=names; empty_gif; }
    location /ban   { limit_traffic_ban zone=net; limit_traffic_ban zone=grow; empty_gif; }
SERVER
    api($nginx, "PUT net/bans?key=$_&for=1d") for qw(10.0.0.0/8 203.0.113.8/29 2001:db8::8/125 172.16.0.0/12);
    api($nginx, 'DELETE net/bans?key=172.16.0.0/12');
    statuses_from($nginx, '/net', '192.0.2.1');
    earn_ban($nginx, '/grow?k=a');
    end_ban($nginx, grow => 'key=a');
    api($nginx, 'PUT grow/bans?key=banned&for=1d');
    $nginx->statuses('/names?k=Kim&v=old');
    api($nginx, 'DELETE names/keys?key=kim');
    $nginx->statuses('/names?k=Kim&v=X', '/names?k=Kim&v=Y');
    return $nginx;
}

my @CLIENTS = qw(10.1.2.3 203.0.113.9 2001:db8::9 203.0.113.1 2001:db8::1 172.16.0.1);

sub survives {
    my ($event) = @_;
    my $nginx = start();
    $event->($nginx);
    is statuses_from($nginx, '/ban', @CLIENTS), '503 503 503 200 200 200',                   'networks stay banned, or lifted';
    is listed($nginx, 'net'),                   '10.0.0.0/8 2001:db8::8/125 203.0.113.8/29', 'and are listed with their text';
    is $nginx->statuses('/ban?k=banned', '/ban?k=a'),                '503 200',         "a key's ban holds";
    is statuses_from($nginx, '/net', qw(192.0.2.2 192.0.3.1)),       '503 200',         'a /24 keeps its count';
    is earn_ban($nginx, '/grow?k=a'),                                600,               'a second ban is the longer one';
    is $nginx->statuses(map { "/names?k=KIM&v=$_" } qw(x z y old)), '200 503 200 503', 'values are known, but not those before a reset';
    api($nginx, 'DELETE net/bans?key=10.0.0.0/8');
    is statuses_from($nginx, '/ban', '10.1.2.3'), 200, 'a network can still be lifted';
    return $nginx->finish;
}

sub reboot {
    my ($nginx, $seconds) = @_;
    $nginx->stop;
    Test::Traffic::StateFile->new($nginx->path("$_.state"))->reboot(down => $seconds) for @ZONES;
    return $nginx->start;
}

sub resize {
    my ($nginx) = @_;
    return $nginx->stop->configure(http_config => $nginx->{options}{http_config} =~ s/:64k/:128k/gr)->start;
}

sub time_down_counts {
    my $nginx = reboot(start(), 2 * 86_400);
    is statuses_from($nginx, '/ban', @CLIENTS),                 '200 200 200 200 200 200', 'the bans of networks have ended';
    is listed($nginx, 'net'),                                   '',                        'and are not listed';
    is earn_ban($nginx, '/grow?k=a'),                           60,                        'the key starts over';
    is $nginx->statuses(map { "/names?k=kim&v=$_" } qw(v w x)), '200 200 503',             'and its values are new';
    return $nginx->finish;
}

side_by_side(
    'a restart'        => sub { survives(sub { shift->stop->start }) },
    'a crash'          => sub { survives(sub { shift->allow_log('exited on signal 9')->stop('KILL')->start }) },
    'a binary upgrade' => sub { survives(sub { shift->upgrade }) },
    'another size'     => sub { survives(\&resize) },
    'a reboot'         => sub { survives(sub { reboot(shift, 3600) }) },
    'two days down'    => \&time_down_counts,
);
done_testing;
