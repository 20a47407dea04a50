# Requests while they wait for the store. A stalled server holds their calls in flight.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

my %SITE = (
    workers => 1,
    files   => {
        'html/page.html' =>
          'first <!--# include virtual="/part?k=a" -->second <!--# include virtual="/part?k=b" -->end',
        'html/part' => 'part '
    },
    http_config => <<'END',
    limit_traffic_conn_zone  all    zone=entered:1m;
    limit_traffic_conn_zone  all    zone=conn:1m   store=s;
    limit_traffic_count_zone all    zone=quota:1m  limit=100 window=1h store=s;
    limit_traffic_count_zone all    zone=leased:1m limit=100 window=1h store=s lease=10;
    limit_traffic_count_zone all    zone=local:1m  limit=100 window=1h;
    limit_traffic_count_zone $arg_k zone=parts:1m  limit=1   window=1h store=s;
    limit_traffic_count_zone all    zone=shut:1m   limit=0   window=1h store=s;
    log_format statuses $status;
    access_log logs/access.log statuses;
END
    config => <<'END',
    limit_traffic_inherit merge;
    limit_traffic_conn zone=entered max=100 phase=rewrite;
    location /entered { access_log off; return 200 $limit_traffic_state_entered; }
    location /local   { access_log off; limit_traffic_count zone=local cost=0; limit_traffic_headers on; empty_gif; }
    location /all {
        limit_traffic_conn  zone=conn max=100;
        limit_traffic_count zone=quota;
        limit_traffic_count zone=leased;
        limit_traffic_count zone=local;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
        location /all/streamed { proxy_request_buffering off; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
        location /all/gif      { empty_gif; }
        location /all/followed { post_action /local; empty_gif; }
    }
    location /page.html { ssi on; }
    location /checked   { auth_request /all/gif; empty_gif; }
    location /guarded   { auth_request /door; empty_gif; }
    location /door      { limit_traffic_count zone=shut status=403; empty_gif; }
    location /mirrored  { mirror /all/gif; empty_gif; }
    location /part      { limit_traffic_count zone=parts; }
END
);

# Runs the test on a machine whose store is connected, and stalled.
sub stalled {
    my ( $test, $http2 ) = @_;
    my $redis = redis();
    my $nginx = machine( $redis->url, %SITE );
    $nginx->get('/part?k=connected');
    $redis->stall;
    $test->( $nginx, $nginx->client( http2 => $http2 ), $redis );
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
    return $nginx->finish;
}

# The worker serves other requests meanwhile.
sub wait_until_parked {
    my ( $nginx, $count ) = @_;
    return wait_until( "$count parked requests", sub { $nginx->get('/entered')->{body} == $count + 1 } );
}

sub is_charged {
    my ( $nginx, $redis, $count ) = @_;
    my $books = sub {
        join ' ', $redis->entries( conn => 'all' ), map { $redis->count( $_ => 'all' ) } qw(quota leased);
    };
    eventually( $books, "0 $count $count", "the store has no slot, and $count charged" );
    return is $nginx->get('/local')->{headers}{'x-ratelimit-remaining'}, 100 - $count, 'as has the local quota';
}

sub clients_leave {
    my ( $nginx, $client, $redis ) = @_;
    my @requests = map { $client->begin('GET /all/gif') } 1 .. 5;
    wait_until_parked( $nginx, 5 );
    $_->abort for splice @requests, 0, 3;
    is $nginx->log_file('access.log')->text, "200\n499\n499\n499\n", 'those that leave end at once';
    $redis->resume;
    is join( ' ', map { $_->status } @requests ), '200 200',
      'the others are served, from the lease that one of them fetched';
    return is_charged( $nginx, $redis, 2 );
}

sub clients_stop_sending {
    my ( $nginx, $client, $redis ) = @_;
    my @requests = map { $client->begin("GET $_") } qw(/all/gif /checked);
    $_->stop_sending for @requests;
    wait_until_parked( $nginx, 2 );
    $redis->resume;
    is join( ' ', map { $_->status } @requests ), '200 200', 'they are served';
    return is_charged( $nginx, $redis, 2 );
}

sub a_client_leaves_a_post_action {
    my ( $nginx, $client, $redis ) = @_;
    my $request = $client->begin('GET /all/followed');
    wait_until_parked( $nginx, 1 );
    $request->abort;
    wait_until_parked( $nginx, 0 );
    $redis->resume;
    return is_charged( $nginx, $redis, 0 );
}

sub a_stream_is_cancelled {
    my ( $nginx, $client, $redis ) = @_;
    my ( $cancelled, $kept ) = $client->begin_streams( ('GET /all/gif') x 2 );
    wait_until_parked( $nginx, 2 );
    $cancelled->abort;
    wait_until_parked( $nginx, 1 );
    $redis->resume;
    is $kept->status, 200, 'the other stream is served';
    return is_charged( $nginx, $redis, 1 );
}

sub bodies_arrive {
    my ( $nginx, $client, $redis ) = @_;
    my $body     = join ',', 1 .. 6000;
    my @requests = map { $client->begin( "POST $_", body => substr( $body, 0, 10 ), content_length => length $body ) }
      qw(/all /all/streamed);
    wait_until_parked( $nginx, 2 );
    $_->send_body( substr $body, 10 ) for @requests;
    wait_until_parked( $nginx, 2 );
    $redis->resume;
    for my $held ( map { $nginx->backend->take } @requests ) {
        ok $held->{body} eq $body, "$held->{path} has the whole body";
        $held->release;
    }
    is join( ' ', map { $_->status } @requests ), '200 200', 'both are answered';
    return is_charged( $nginx, $redis, 2 );
}

sub subrequests_wait {
    my ( $nginx, $client, $redis ) = @_;
    my ( $page, $guarded ) = map { $client->begin("GET $_") } qw(/page.html /guarded);
    my $mirrored = $client->begin('GET /mirrored');
    wait_until_parked( $nginx, 3 );
    $redis->resume;
    is $page->response->{body},                    'first part second part end', 'the parts of a page come in order';
    is $guarded->status . ' ' . $mirrored->status, '403 200', 'auth_request is refused, and mirror goes on';
    return is_charged( $nginx, $redis, 1 );
}

sub a_client_leaves_its_subrequest {
    my ( $nginx, $client, $redis ) = @_;
    my $request = $client->begin('GET /checked');
    wait_until_parked( $nginx, 1 );
    $request->abort;
    $redis->resume;
    is $client->statuses('/checked'), 200, 'the next is served';
    return is_charged( $nginx, $redis, 1 );
}

sub a_reload_waits {
    my ( $nginx, $client, $redis ) = @_;
    my $request = $client->begin('GET /all/gif');
    wait_until_parked( $nginx, 1 );
    my ($old) = $nginx->workers;
    ok $nginx->reload, 'reloaded';
    $redis->resume;
    is $request->status, 200, 'the exiting worker answers';
    $nginx->error_log->wait_for("worker process $old exited with code 0");
    return is_charged( $nginx, $redis, 1 );
}

sub nginx_is_stopped {
    my ( $nginx, $client ) = @_;
    my $request = $client->begin('GET /all/gif');
    wait_until_parked( $nginx, 1 );
    my ($worker) = $nginx->workers;
    return is scalar $nginx->stop->error_log->lines("worker process $worker exited with code 0"), 1,
      'the worker exits cleanly';
}

my @TESTS = (
    [ 'bodies arrive',    \&bodies_arrive ],
    [ 'subrequests wait', \&subrequests_wait ],
    [ 'a reload',         \&a_reload_waits ],
    [ 'a stop',           \&nginx_is_stopped ],
);
side_by_side(
    map {
        my ( $name, $test ) = @$_;
        ( "$name, HTTP/1.1" => sub { stalled( $test, 0 ) } )
    } @TESTS,
    [ 'clients stop sending', \&clients_stop_sending ]
);
push @TESTS,
  [ 'clients leave',                  \&clients_leave ],
  [ 'a client leaves its subrequest', \&a_client_leaves_its_subrequest ],
  [ 'a client leaves a post_action',  \&a_client_leaves_a_post_action ],
  [ 'a stream is cancelled',          \&a_stream_is_cancelled ];
side_by_side(
    map {
        my ( $name, $test ) = @$_;
        ( "$name, HTTP/2" => sub { stalled( $test, 1 ) } )
    } @TESTS
);
done_testing;
