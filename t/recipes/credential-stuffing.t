# nginx-conf/credential-stuffing.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use MIME::Base64 qw(encode_base64);
use Test::Traffic;
use Test::Traffic::Connection;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/credential-stuffing.conf")->start;

sub get_from {
    my ($client, @request) = @_;
    my $connection = Test::Traffic::Connection->new(port => $nginx->port(18080), from => $client);
    my $response   = $connection->get(@request);

    # nginx has settled the request by the time that it closes.
    $connection->hang_up;
    return $response;
}

sub attempts {
    my ($client, $password, @names) = @_;
    my @credentials = map { 'Basic ' . encode_base64("$_:$password", '') } @names;
    return join ' ', map { get_from($client, '/login', Authorization => $_, 'X-Password' => $password)->{status} } @credentials;
}

sub times_of { my ($count, $status) = @_; return join ' ', ($status) x $count }

subtest 'one address tries many names' => sub {
    is attempts('127.0.1.1', wrong => qw(ann bob cy di ed flo)), '401 401 401 401 401 429', 'it gets five';
    is attempts('127.0.1.1', right => qw(ann ANN %61nn)), '200 200 200', 'which stay open in any spelling';
    is get_from('127.0.1.1', '/')->{status}, 200, 'as does the site';

    is attempts('127.0.1.1', wrong => qw(gus hal)), '429 429', 'until the third refusal';
    my $page = get_from('127.0.1.1', '/');
    is $page->{status}, 429, 'bans it from every page';
    like $page->{headers}{'retry-after'}, qr/^(?:3600|35\d\d)$/, 'for an hour';
    is attempts('127.0.1.2', right => 'flo'), 200, 'its neighbour can log in';
};

subtest 'many addresses try one name' => sub {
    my @spellings = ('kim@example.org', 'Kim@example.org', 'KIM@EXAMPLE.ORG', 'kim%40example.org', ' kim@example.org ');
    is attempts('127.0.2.1', right => (@spellings) x 3), times_of(15, 200), 'successes are free';
    is attempts("127.0.$_.1", wrong => @spellings), times_of(5, 401), 'five spellings fail' for 3, 4;
    is attempts('127.0.5.1', right => 'kim@example.org', 'lee@example.org'), '429 200', 'which closes that name alone';
};

subtest 'a network spreads its attempts' => sub {
    my @statuses = map { attempts("127.0.6.$_", wrong => "user$_") } 1 .. 51;
    is "@statuses", times_of(50, 401) . ' 429', 'it gets 50 failures';
    is attempts('127.0.7.1', wrong => 'user51'), 401, 'the next network has its own';
    is get_from('127.0.6.51', '/')->{status},    200, 'and the site stays open';
};

$nginx->finish;
done_testing;
