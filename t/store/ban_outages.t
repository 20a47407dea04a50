# Bans and lifts made during an outage reach the store and the other machines afterwards.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;

use Test::Store::Sentinel;

my @KEYS = qw(old lifted repeat imposed earned free);

sub zone { my ($size) = @_; return "limit_traffic_count_zone \$arg_k zone=z:$size limit=99 window=1h store=s ban=1h lease=2;" }

sub start {
    my ( $url, %options ) = @_;
    return machine(
        $url,
        store       => 'on_error=local timeout=' . scaled(1),
        log_level   => 'notice',
        http_config => zone('1m'),
        config      => 'location /limits/ { limit_traffic_api write=on; } '
          . 'location / { limit_traffic_count zone=z cost=$arg_c; empty_gif; }',
        %options,
    );
}

sub enforced { my ($nginx) = @_; return join ' ', grep { $nginx->statuses("/?k=$_&c=0") == 503 } @KEYS }

sub listed {
    my ($nginx) = @_;
    my $reply   = call( $nginx, 'GET v1/zones/z/bans' )->{json};
    my %has     = map { $_->{id} => 1 } @{ $reply->{bans} // [] };
    return join ' ', ( grep { $has{ Test::Store::Redis->digest($_) } } @KEYS ), 'of', $reply->{total} // 'none';
}

sub agree {
    my ( $banned, @machines ) = @_;
    my $count = () = $banned =~ /\w+/g;
    for my $nginx (@machines) {
        eventually( sub { enforced($nginx) }, $banned,             'enforced' );
        eventually( sub { listed($nginx) },   "$banned of $count", 'listed' );
    }
    return;
}

# `meanwhile` is given the machine that made the changes, before the store is back.
sub through {
    my (%outage) = @_;
    my @start = ( $outage{url}, %{ $outage{nginx} // {} } );
    my ( $here, $there ) = map { start(@start) } 1, 2;
    api( $here, 'PUT z/bans?key=repeat&for=1ms' );
    api( $here, "PUT z/bans?key=$_&for=1h" ) for qw(old lifted);
    agree( 'old lifted', $here, $there );

    $outage{break}->();
    $_->error_log->wait_for('store "s" is down') for $here, $there;
    like fault( $here, $_ ), qr/^503 .* until it does/, "$_ waits for the store"
      for 'DELETE z/bans?key=lifted', map { "PUT z/bans?key=$_&for=1h" } qw(repeat imposed);
    is $here->statuses('/?k=earned&c=100'), 503, 'a ban is earned';
    ( $outage{meanwhile} // sub { } )->($here);
    is enforced($here), 'old repeat imposed earned', 'all hold on their machine at once';

    $outage{mend}->();
    my $newcomer = start(@start);
    agree( 'old repeat imposed earned', $there, $newcomer, $here );
    ok $here->reload, 'reloaded';
    api( $here, 'PUT z/bans?key=free&for=1h' );
    agree( 'old repeat imposed earned free', $there, $here );
    $here->allow_log('exited on signal 9');
    return map { $_->finish } $here, $there, $newcomer;
}

sub stall {
    my $redis = redis();
    return through( url => $redis->url, break => sub { $redis->stall }, mend => sub { $redis->resume } );
}

sub restart {
    my ($meanwhile) = @_;
    my $redis = redis();
    return through( url => $redis->url, break => sub { $redis->stop }, mend => sub { $redis->start }, meanwhile => $meanwhile );
}

sub resize {
    my ($nginx) = @_;
    return ok $nginx->reload( http_config => $nginx->{options}{http_config} =~ s/zone=z:1m/zone=z:2m/r ), 'resized';
}

sub failover {
    my $group = Test::Store::Sentinel->new( master => 'master-secret', sentinel => 'sentinel-secret' );
    return through(
        url   => $group->url . ' sentinel=main password_file=password',
        nginx => { files => { password => 'master-secret' } },
        break => sub { $group->replicate->master->stop },
        mend  => sub { $group->fail_over },
    );
}

sub cluster_restart {
    my $cluster = cluster();
    my $mend    = sub { $_->start for $cluster->nodes; $cluster->wait_until_whole };
    return through( url => $cluster->url, break => sub { $_->stop for $cluster->nodes }, mend => $mend );
}

sub emptied_without_an_outage {
    my $redis = redis();
    my $nginx = start( $redis->url );
    api( $nginx, 'PUT z/bans?key=old&for=1h' );
    $redis->command('FLUSHALL');
    my $newcomer = start( $redis->url );
    agree( 'old', $newcomer, $nginx );
    return map { $_->finish } $nginx, $newcomer;
}

sub the_later_change_stands {
    my $redis = redis();
    my $link  = slow_link( $redis, 0.02 );
    my ( $cut_off, $other ) = map { start( $_->url ) } $link, $redis;
    api( $other, 'PUT z/bans?key=old&for=1h' );
    agree( 'old', $cut_off );
    $link->cut;
    api( $other, 'PUT z/bans?key=lifted&for=1h' );
    sleep_until( now() + 0.01 );
    fault( $cut_off, $_ ) for 'PUT z/bans?key=free&for=1h', 'DELETE z/bans?key=old', 'DELETE z/bans?key=lifted';

    # The age of a change is known only to within the time that its call takes.
    sleep_until( now() + 1 );
    api( $other, $_ ) for 'DELETE z/bans?key=free', 'PUT z/bans?key=old&for=1h';
    $link->mend;
    agree( 'old', $cut_off, $other );
    return map { $_->finish } $cut_off, $other;
}

sub another_prefix {
    my $redis = redis();
    my $nginx = start( $redis->url );
    api( $nginx, 'PUT z/bans?key=old&for=1h' );
    ok $nginx->reload( http_config => $nginx->{options}{http_config} =~ s/on_error=local/$& prefix=new:/r ), 'reloaded';
    api( $nginx, 'PUT z/bans?key=free&for=1h' );
    my $other = start( $redis->url . ' prefix=new:' );
    agree( 'free', $other, $nginx );
    is scalar $nginx->error_log->lines('leaves its counts and bans behind'), 1, 'with a warning';
    return map { $_->finish } $nginx, $other;
}

sub a_lift_outlasts_a_flood {
    my $redis = redis();
    my $link  = slow_link( $redis, 0 );
    my $nginx = start( $link->url, http_config => zone('32k') =~ s/window=1h/window=1d/r . 'access_log off;' );
    api( $nginx, "PUT z/bans?key=$_&for=1h" ) for qw(old lifted);
    $link->cut;
    fault( $nginx, 'DELETE z/bans?key=lifted' );
    $nginx->load( requests => 20_000, connections => 4, path => sub { "/?k=flood$_[0]" } )->run;
    $link->mend;
    my $other = start( $redis->url );
    agree( 'old', $other, $nginx );
    return map { $_->finish } $nginx, $other;
}

side_by_side(
    'a stall'                         => \&stall,
    'a store that returns empty'      => sub { restart() },
    'with the workers killed'         => sub { restart( sub { shift->kill_workers } ) },
    'with a reload that resizes'      => sub { restart( \&resize ) },
    'a Sentinel failover'             => \&failover,
    'a cluster that returns empty'    => \&cluster_restart,
    'a store emptied with no outage'  => \&emptied_without_an_outage,
    'a reload to another prefix'      => \&another_prefix,
    'a lift outlasts a flood'         => \&a_lift_outlasts_a_flood,
    'of two changes the later stands' => \&the_later_change_stands,
);
done_testing;
