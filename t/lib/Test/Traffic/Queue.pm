package Test::Traffic::Queue;

# Steps requests through the queue of the zone `gpu`. The server must have the API at /limits/, and proxy to its backend.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use JSON::PP qw(decode_json);
use Test::More;

use Test::Traffic::Util qw(wait_until);

our @EXPORT = qw(figures queue_is occupy enqueue serve statuses_of);

# The API's `queue` of a zone.
sub figures {
    my ($nginx, $zone) = @_;
    my $response = $nginx->get('/limits/v1/zones/' . ($zone // 'gpu'));
    croak "the API answered $response->{status}: $response->{body}" if $response->{status} != 200;
    return decode_json($response->{body})->{queue};
}

# Asserts that the figures come to have these values.
sub queue_is {
    my ($nginx, $expected, $name, $zone) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $seen;
    my $is_reached = sub {
        my $figures = figures($nginx, $zone);
        $seen = { map { $_ => $figures->{$_} } keys %$expected };
        return eq_hash $seen, $expected;
    };
    return eval { wait_until($name, $is_reached) } ? pass $name : is_deeply $seen // $@, $expected, $name;
}

# Sends a request that gets a slot at once. Returns it as the backend holds it, with its `client`.
sub occupy {
    my ($nginx, $path) = @_;
    my $client = $nginx->begin("GET $path");
    my $held   = $nginx->backend->take;
    $held->{client} = $client;
    return $held;
}

# Sends each path, or whole request, once the one before is waiting. Returns them all, or in scalar context the last.
sub enqueue {
    my ($nginx, @requests) = @_;
    my @waiters;
    for my $request (@requests) {
        my $before = figures($nginx)->{waiting};
        push @waiters, $nginx->begin($request =~ s{^/}{GET /}r);
        wait_until("$request to wait", sub { figures($nginx)->{waiting} > $before });
    }
    return wantarray ? @waiters : $waiters[-1];
}

# Answers that many requests at the backend, one by one. Returns the last segments of their paths: "a b c".
sub serve {
    my ($nginx, $count) = @_;
    my @names;
    for (1 .. $count) {
        my $held = $nginx->backend->take;
        push @names, $held->{path} =~ m{([^/?]*)(?:\?|\z)};
        $held->release;
    }
    return "@names";
}

sub statuses_of {
    my (@exchanges) = @_;
    return join ' ', map { $_->status } @exchanges;
}

1;
