# A configuration that starts can be reloaded: zones hold no descriptor, and few mappings.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use List::Util qw(max);

use Test::Traffic::Util qw(read_file);

subtest 'more state files than descriptors' => sub {
    my $zones = sub {
        my ($size) = @_;
        return (
            http_config => join '',
            map { "limit_traffic_count_zone all zone=z$_:$size limit=3 window=1h state_file=f$_;\n" } 1 .. 80
        );
    };
    my $nginx = nginx(
        $zones->('32k'),
        config  => 'limit_traffic_count zone=z80;',
        wrapper => [ 'bash', '-c', 'ulimit -n 64; exec "$@"', 'bash' ],
    )->start;
    is $nginx->statuses('/index.html'), 200, 'one is used';
    ok $nginx->reload,                  'reloaded';
    ok $nginx->reload($zones->('64k')), 'resized';
    is $nginx->admitted('/index.html'), 2, 'two are left';
    $nginx->finish;
};

subtest 'rules zones share mappings, and reloads do not add to them' => sub {
    my $zones = 300;
    my $nginx = nginx(
        workers     => 1,
        files       => { 'rules.json' => '{"rules": []}' },
        http_config => join('', map { "limit_traffic_rules_zone zone=z$_:32k file=rules.json { a 1; }\n" } 1 .. $zones),
        config      => 'location /api/ { limit_traffic_api; }',
    )->start;
    my $mappings = sub { return scalar(() = read_file('/proc/' . $nginx->pid . '/maps') =~ / rw-s /g) };
    my $at_start = $mappings->();
    cmp_ok $at_start, '<', 4 * $zones, "fewer than four a zone, with nginx's own";
    my @later = map { ok $nginx->reload, 'reloaded'; $mappings->() } 1 .. 4;
    cmp_ok max(@later), '<', 1.1 * $at_start, 'about as many as at the start';
    ok $nginx->reload(http_config => '', config => ''), 'the zones are dropped';
    cmp_ok $mappings->(), '<', 6, 'and their mappings with them';
    $nginx->finish;
};

done_testing;
