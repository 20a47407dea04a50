# Installing over a module that nginx is running.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use File::Temp qw(tempdir);
use List::Util qw(uniq);
use Test::Traffic;
use Test::Traffic::Env qw(module_path);
use Test::Traffic::Util qw(read_file);

my $built     = module_path();
my $directory = tempdir(CLEANUP => 1);
local $ENV{TEST_NGINX_MODULE} = "$directory/ngx_http_limit_traffic_module.so";

sub install {
    system("$FindBin::Bin/../../scripts/addon.sh", 'install', $built, $directory) == 0 or die "cannot install\n";
    return +(stat module_path())[1];
}

sub mapped_inodes {
    my ($nginx) = @_;
    return [uniq map { read_file("/proc/$_/maps") =~ m{ (\d+) +\S*/ngx_http_limit_traffic_module\.so}g } $nginx->workers];
}

my $old   = install();
my $nginx = nginx(
    http_config => 'limit_traffic_count_zone $uri zone=z:1m limit=2 window=1h state_file=z.state;',
    config      => 'limit_traffic_count zone=z;',
)->start;
is $nginx->statuses('/index.html'), 200, 'the first build runs';

my $new = install();
isnt $new, $old, 'installing makes a new file';

ok $nginx->reload, 'a reload succeeds';
is_deeply mapped_inodes($nginx), [$old], 'and keeps the old build';

$nginx->upgrade;
is_deeply mapped_inodes($nginx), [$new], 'a binary upgrade loads the new one';
is $nginx->statuses('/index.html', '/index.html'), '200 503', 'which goes on from the saved count';

$nginx->finish;
done_testing;
