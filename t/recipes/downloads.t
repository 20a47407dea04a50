# nginx-conf/downloads.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Downloads qw(are_whole noise took_at_least);

my $MB   = 2**20;
my $FILE = noise($MB) x 11;

my $nginx = nginx(
    conf_file => "$FindBin::Bin/../../nginx-conf/downloads.conf",
    files     => { 'files/file' => $FILE, 'files/note' => "A note\n", 'files/huge' => '' },
)->start;
truncate $nginx->path('files/huge'), 1024 * $MB or die "cannot make a sparse file: $!\n";

sub connection_from {
    my ($address) = @_;
    return Test::Traffic::Connection->new(port => $nginx->port(18080), from => $address);
}

sub download {
    my ($address, $path) = @_;
    my $connection = connection_from($address)->put("GET $path HTTP/1.0\r\n\r\n");
    my $head       = $connection->take(qr/\r\n\r\n/);
    return { status => (split ' ', $head)[1], body => $connection->rest };
}

my $began = now();
are_whole([ download('127.0.0.2', '/file') ], $FILE, 'a file');
took_at_least($began, 0.5, 'the megabyte beyond the burst');

my @running = map { connection_from('127.0.0.3')->put("GET /huge HTTP/1.0\r\n\r\n") } 1 .. 4;
like $_->take(qr/\r\n\r\n/), qr/\A\S+ 200/, 'one of four downloads begins' for @running;
is download('127.0.0.3', '/note')->{status}, 429, 'a fifth is refused';
is download('127.0.0.4', '/note')->{status}, 200, "but not another client's";
$_->abort for @running;

$nginx->reload(replace => { 'limit=10000000000' => 'limit=' . length $FILE });
is download('127.0.0.2', '/note')->{status}, 429, "a client that has had the day's bytes is refused";
is download('127.0.0.4', '/note')->{status}, 200, 'and one that has not is served';

$nginx->finish;
done_testing;
