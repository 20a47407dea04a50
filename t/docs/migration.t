# The command in docs/migration.md turns a running stock configuration into one that behaves the same.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use IO::Socket::INET;
use Test::Traffic;
use Test::Traffic::Util qw(read_file write_file);

my ($COMMAND) = read_file("$FindBin::Bin/../../docs/migration.md") =~ /^```sh\n(.*?)^```$/ms
    or die "docs/migration.md has no command\n";

my $STOCK = <<'END';
events {}
stream {
    limit_conn_zone $binary_remote_addr zone=tcp:1m;
    log_format limits '$status $limit_conn_status';
    access_log logs/stream.log limits;
    limit_conn_log_level warn;
    server {
        listen 9000;
        limit_conn tcp 1;
        proxy_pass 127.0.0.1:8080;
    }
    server {
        listen 9001;
        limit_conn tcp 1; limit_conn_dry_run on;
        return hello;
    }
}
http {
    limit_req_zone $uri zone=limit_req_zone:1m rate=1r/m;
	limit_conn_zone
        $binary_remote_addr zone=busy:1m;
    log_format limits '$status $limit_req_status ${limit_conn_status}';
    access_log logs/limit_req.log limits;
    server {
        listen 8080;
        limit_req_status 429; limit_conn_status 409;
        limit_req_log_level warn;limit_conn_log_level warn;
        limit_conn busy 1;
        limit_rate 1m;
        location /real {limit_req zone=limit_req_zone burst=1 nodelay; empty_gif; }
        location /dry  { limit_req zone=limit_req_zone; limit_req_dry_run on; limit_conn_dry_run on; empty_gif; }
        location /open { access_log off; return 204; }
    }
}
END

my $nginx = nginx();
my $file  = $nginx->path('site/nginx.conf');

sub migrate {
    my ($text) = @_;
    write_file($file, $text);
    system('sh', '-c', qq{cd "\$1" && $COMMAND}, 'sh', $nginx->path('site')) == 0 or die "the command failed\n";
    return read_file($file);
}

sub behaviour {
    my @logs = map { $nginx->log_file($_)->from_now } qw(limit_req.log error.log);
    $nginx->client(port => $nginx->port(8080))->statuses(('/real') x 3, ('/dry') x 2);
    return [ $logs[0]->lines, map { s/.*(\[\w+\]) \S+ \S+/$1/r =~ s/excess: [\d.]+/excess/r } $logs[1]->lines('by zone') ];
}

sub connect_to {
    my ($port) = @_;
    return IO::Socket::INET->new('127.0.0.1:' . $nginx->port($port)) // die "port $port: $!\n";
}

sub stream_behaviour {
    my ($sessions, $errors) = map { $nginx->log_file($_)->from_now } qw(stream.log error.log);

    # Once this connection has been answered, it holds the only slot.
    my $holder = connect_to(9000);
    print {$holder} "GET /open HTTP/1.1\r\nHost: localhost\r\n\r\n";
    readline $holder;
    my @replies = map { join '', readline connect_to($_) } 9000, 9001;
    close $holder;
    return {
        replies  => \@replies,
        sessions => [ sort { $a cmp $b } $sessions->wait_for(qr/^/, 3) ],
        errors   => [ map { s/.*(\[\w+\]) \S+ \S+/$1/r } $errors->lines('by zone') ],
    };
}

write_file($file, $STOCK);
$nginx->configure(conf_file => $file)->start;
my $stock = behaviour();
is $stock->[2], '429 REJECTED -', 'stock refuses the third request';
my $stock_stream = stream_behaviour();
is_deeply $stock_stream->{sessions}, [ '200 PASSED', '200 REJECTED_DRY_RUN', '503 REJECTED' ], 'and the second TCP connection';
is scalar @{ $stock_stream->{errors} }, 2, 'and logs both that and the dry run';

my $migrated = migrate($STOCK);
is read_file((glob $nginx->path('site.before-*/nginx.conf'))[0]), $STOCK, 'the original is kept';
is_deeply [ $migrated =~ /(\S*\blimit_(?:req|conn)\S*)/g ],
    [qw(zone=limit_req_zone:1m logs/limit_req.log zone=limit_req_zone zone=limit_req_zone;)],
    'only the names of zones and files are left';
ok $nginx->reload, 'nginx reloads into the result, under the same zone names';
is_deeply behaviour(), $stock, 'statuses, variables and log lines are the same';
s/ while initializing session// for @{ $stock_stream->{errors} };
is_deeply stream_behaviour(), $stock_stream, 'and so they are in stream, except for the documented words';

is migrate($migrated), $migrated, 'a second run changes nothing';

# Debian's layout, where nginx includes every file in sites-enabled.
for my $shell ('sh', 'busybox sh') {
    my $root = $nginx->path($shell =~ tr/ /-/r);
    my ($site, $link) = map { "$root/sites-$_/my site" } qw(available enabled);
    write_file($_, "limit_req zone=z;\n") for $site, "$root/sites-enabled/plain", "$root/conf.d/a.conf";
    write_file("$root/streams-enabled/ssh", "limit_conn z 1;\n");
    symlink $site, $link or die "$link: $!\n";
    my $applets = $shell eq 'sh' ? '' : join '', map { qq{$_() { busybox $_ "\$@"; }; } } qw(cp date sed realpath);
    is system(split(' ', $shell), '-c', qq{${applets}cd "\$1" && $COMMAND}, 'sh', $root), 0, "$shell: the command succeeds";
    is readlink $link, $site, 'a link stays one';
    is read_file($_), "limit_traffic_req zone=z;\n", 'its target and the other files are edited'
        for $site, "$root/sites-enabled/plain", "$root/conf.d/a.conf";
    is read_file("$root/streams-enabled/ssh"), "limit_traffic_conn z 1;\n", 'and so is a file that stream includes';
    is_deeply [ map { s{.*/}{}r } glob "$root/*/*" ], [ 'a.conf', 'my site', 'my site', 'plain', 'ssh' ], 'no file is added';
}

$nginx->finish;
done_testing;
