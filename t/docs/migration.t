# The command in docs/migration.md turns a running stock configuration into one that behaves the same.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Util qw(read_file write_file);

my ($COMMAND) = read_file("$FindBin::Bin/../../docs/migration.md") =~ /^```sh\n(.*?)^```$/ms
    or die "docs/migration.md has no command\n";

my $STOCK = <<'END';
events {}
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

write_file($file, $STOCK);
$nginx->configure(conf_file => $file)->start;
my $stock = behaviour();
is $stock->[2], '429 REJECTED -', 'stock refuses the third request';

my $migrated = migrate($STOCK);
is read_file((glob $nginx->path('site.before-*/nginx.conf'))[0]), $STOCK, 'the original is kept';
is_deeply [ $migrated =~ /(\S*\blimit_(?:req|conn)\S*)/g ],
    [qw(zone=limit_req_zone:1m logs/limit_req.log zone=limit_req_zone zone=limit_req_zone;)],
    'only the names of zones and files are left';
ok $nginx->reload, 'nginx reloads into the result, under the same zone names';
is_deeply behaviour(), $stock, 'statuses, variables and log lines are the same';

is migrate($migrated), $migrated, 'a second run changes nothing';
for my $stream ("stream {\n    server {\n        limit_conn z 1;\n    }\n}\n", "stream { include streams/*; }\n") {
    is migrate($stream . $STOCK), $stream . $migrated, 'a stream block is left alone';
}

# Debian's layout, where nginx includes every file in sites-enabled.
for my $shell ('sh', 'busybox sh') {
    my $root = $nginx->path($shell =~ tr/ /-/r);
    my ($site, $link) = map { "$root/sites-$_/my site" } qw(available enabled);
    write_file($_, "limit_req zone=z;\n") for $site, "$root/sites-enabled/plain", "$root/conf.d/a.conf";
    symlink $site, $link or die "$link: $!\n";
    my $applets = $shell eq 'sh' ? '' : join '', map { qq{$_() { busybox $_ "\$@"; }; } } qw(cp date sed realpath);
    is system(split(' ', $shell), '-c', qq{${applets}cd "\$1" && $COMMAND}, 'sh', $root), 0, "$shell: the command succeeds";
    is readlink $link, $site, 'a link stays one';
    is read_file($_), "limit_traffic_req zone=z;\n", 'its target and the other files are edited'
        for $site, "$root/sites-enabled/plain", "$root/conf.d/a.conf";
    is_deeply [ map { s{.*/}{}r } glob "$root/*/*" ], [ 'a.conf', 'my site', 'my site', 'plain' ], 'no file is added';
}

$nginx->finish;
done_testing;
