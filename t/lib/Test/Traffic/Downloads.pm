package Test::Traffic::Downloads;

# Downloads under a bandwidth limit. Load can only make them slower, so times are checked only from below.

use strict;
use warnings;

use Digest::SHA qw(sha512);
use Exporter 'import';
use List::Util qw(sum);
use Test::More ();

use Test::Traffic::Util qw(now);

our @EXPORT_OK = qw(noise are_whole took_at_least are_paced);

# Bytes that do not compress or repeat, so a piece that is lost or misplaced shows.
sub noise {
    my ($length) = @_;
    return substr join('', map { sha512($_) } 0 .. $length / 64), 0, $length;
}

sub are_whole {
    my ($responses, $body, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my @found = map { $_->{body} eq $body ? 'whole' : "$_->{status} with " . length $_->{body} } @$responses;
    return Test::More::is_deeply(\@found, [ ('whole') x @found ], "$name: every body is whole");
}

# A turn's bytes go at its beginning, so the last turns take no time.
sub took_at_least {
    my ($began, $seconds, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return Test::More::cmp_ok(now() - $began, '>=', 0.8 * $seconds, "$name: no faster than the rate");
}

# Fetches `path` several times at once, with the name as X-Key. Each must give `body`, and all together keep to `rate`.
sub are_paced {
    my ($client, $name, %options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my @headers   = ('X-Key' => $name, @{ $options{headers} // [] });
    my $began     = now();
    my @downloads = map { $client->begin("GET $options{path}", headers => \@headers) } 1 .. $options{count} // 3;
    my @responses = map { $_->response } @downloads;
    took_at_least($began, sum(map { length $_->{body} } @responses) / $options{rate}, $name);

    my $decode = $options{decode} // sub { $_[0] };
    return are_whole([ map { +{ %$_, body => $decode->($_->{body}) } } @responses ], $options{body}, $name);
}

1;
