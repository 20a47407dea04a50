# The status page shows a bandwidth zone's bytes.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use Page;
use Test::Traffic;

my $nginx = nginx(files => { large => 'x' x (1536 * 1024) }, http_config => <<'END', config => <<'END')->start;
    limit_traffic_bandwidth_zone $arg_user zone=files:1m rate=2k top=10;
    limit_traffic_bandwidth_zone $arg_user zone=plans:1m rate=$arg_rate;
    limit_traffic_conn_zone      $arg_user zone=plain:1m;
END
    location /limits/ { limit_traffic_api write=on; }
    location /large   { limit_traffic_bandwidth zone=files burst=10m; root .; }
END
my ($FILES, $PLANS, $PLAIN) = map { ".zone[data-zone=$_]" } qw(files plans plain);
my $browser = open_browser($nginx);

sub look_up {
    my ($zone, $key) = @_;
    return $browser->evaluate("(form => { form.elements.key.value = '$key'; form.requestSubmit() })(document.querySelector('$zone form'))");
}

sub buttons {
    my ($within) = @_;
    my $all = "[...document.querySelectorAll('$within [data-action]')]";
    return $browser->evaluate("$all.filter(button => button.checkVisibility()).map(button => button.value).join(' ')");
}

visit('/limits/');

subtest 'the bytes' => sub {
    shows "$FILES .bytes", qr{^0 B/s sent 0 B in all$}, 'are none at first';
    is $browser->text("$FILES .kind"),  'bandwidth', 'the card names its kind';
    is $browser->text("$PLAIN .bytes"), '',          'another kind shows none';

    is length $nginx->get('/large?user=kim')->{body}, 1536 * 1024, 'a download ends';
    shows "$FILES .bytes", qr{^[\d.]+ [kM]B/s sent 1\.5 MB in all$}, 'the card has their rate and total';
    shows 'nav button',    qr{^files \S+/s, [\d.]+ [kM]B/s$}m,       'the index has the rate';
    shows "$FILES .top [data-column=bytes]", qr/^1\.5 MB$/, 'and the heaviest key has its own';
    is_deeply $browser->evaluate('[0.4, 999, 1000, 1024, 2 ** 20 - 1, 100 * 2 ** 30, 2 ** 64].map(size)'),
        [ '0 B', '999 B', '0.977 kB', '1 kB', '1 MB', '100 GB', '16 EB' ], 'each size has at most three figures';
};

subtest 'a key' => sub {
    look_up($FILES, 'kim');
    shows "$FILES .state", qr{ bandwidth of 2 kB/s: the next 1\d min( \d+ s)? spoken for }, 'has the rate, and what is spoken for';
    look_up($PLANS, 'kim');
    shows "$PLANS .state", qr/ bandwidth: nothing spoken for /, 'a rate with variables is left out';

    is buttons("$FILES .top"),    'Reset',          'its row offers no ban';
    is buttons("$FILES .lookup"), 'Lift Reset',     'and nor does the look-up';
    is buttons("$PLAIN .lookup"), 'Ban Lift Reset', 'unlike that of another kind';
};

is_deeply $browser->evaluate('seen.faults'), [], 'no error, breach of policy or overlapping call';
undef $browser;
$nginx->finish;
done_testing;
