# The status page neither misleads its reader nor hides what they need.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use JSON::PP qw(encode_json);
use Page;
use Test::Traffic;
use Test::Traffic::Util qw(write_file);

my $RULES = encode_json({ rules => [ { name => 'everyone', per => ['user'], limits => [ { limit => 2, window => '1h' } ] } ] });
my $nginx = nginx(files => { 'rules.json' => $RULES }, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone $http_x_key zone=large:64m limit=1000000 window=1h top=20;
    limit_traffic_count_zone $http_x_key zone=closed:1m limit=0 window=1h;
    limit_traffic_rules_zone zone=plans:1m file=rules.json { user $http_x_key; }
HTTP
    keepalive_requests 100000;
    location /limits/ { limit_traffic_api write=on; }
    location /large   { limit_traffic_count zone=large; empty_gif; }
    location /closed  { limit_traffic_count zone=closed; }
SERVER
my ($LARGE, $CLOSED, $PLANS) = map { ".zone[data-zone=$_]" } qw(large closed plans);
my $browser = open_browser($nginx);

sub send_requests { my ($key, $count) = @_; return $nginx->load(path => '/large', key => $key, requests => $count, connections => 1)->run }
sub ban { my ($query) = @_; return $nginx->request("PUT /limits/v1/zones/large/bans?$query") }
sub press { my ($selector) = @_; return $browser->evaluate("document.querySelector('$selector').click()") }
sub focus { my ($selector) = @_; return $browser->evaluate("document.querySelector('$selector').focus()") }
sub blur { return $browser->evaluate('document.activeElement.blur()') }

visit('/limits/');

subtest 'figures' => sub {
    shows "$LARGE .fullness",  qr/ about 0 to \d+0 keys /, 'a sampled count is a range';
    shows "$CLOSED .fullness", qr/ full 0 keys /,          'and an exact one is not';
    is $browser->evaluate('estimate(188, 1 / 62.7)'), 'about 0 to 500', 'the range is as wide as the sample is small';
    is $browser->evaluate('[9060, 7200, 90061, 119.5, 59, 0].map(duration).join()'), '2 h 31 min,2 h,1 d 1 h,2 min,59 s,0 s',
        'a time has two units';
};

subtest 'a slow reply' => sub {
    $browser->evaluate('seen.lag.push(1500)');
    becomes_true '!seen.lag.length', 'is on its way';
    send_requests('steady', 100);
    shows "$LARGE .legend", qr/passed 100 in all/, 'while requests come';
    wait_for_polls(1);

    # nginx read its counters before the lag and again after it, whenever the replies arrived.
    my $samples = $browser->evaluate('zones.get("count large").samples.map(({ from, to, counts }) => [to - from, counts[0]])');
    my ($longest) = sort { $b->[0] <=> $a->[0] } grep { $_->[1] } @$samples;
    cmp_ok $longest->[0], '>=', 1500, 'which are spread over the time that they had';
};

subtest 'a list' => sub {
    send_requests("key-$_", $_) for 1 .. 9;
    shows "$LARGE .top .note", qr/^7 of 10 shown/, 'begins short';
    press("$LARGE .top .toggle");
    shows "$LARGE .top .name", qr/^steady\n(?:key-\d\n){8}key-1$/, 'shows all on demand';
    press("$LARGE .top .toggle");
    shows "$LARGE .top .name", qr/key-4$/, 'and fewer again';

    focus("$LARGE .top tr:nth-child(2) button");
    send_requests('key-4', 500);
    shows "$LARGE .top tbody tr", qr/^steady 100 .*\nkey-4 504 0 504$/s, 'keeps its order under the focus, with new figures';
    is $browser->evaluate('document.activeElement.textContent'), 'key-9', 'so the focus stays on its key';
    blur();
    shows "$LARGE .top .name", qr/^key-4\nsteady\n/, 'and is sorted once the focus has left';

    ban('key=a%E2%80%AEbc%0A&for=2h31m30s');
    shows "$LARGE .bans tbody tr", qr/^a\x{2039}U\+202E\x{203a}bc\x{2039}U\+000A\x{203a} 2 h 3[01] min$/, 'shows an override, and does not obey it';
};

subtest 'a zone that refuses' => sub {
    is $browser->text('.refusing'), '', 'none does yet';
    focus("$LARGE .top button");
    $nginx->get('/closed', 'X-Key' => 'a') for 1 .. 3;
    shows '.refusals',     qr/^3 refused in the last minute$/, 'is marked';
    shows 'nav .refusing', qr/^closed [^\n]*$/,                'also in the index';
    shows 'nav b',         qr/^closed\nlarge\nplans$/,         'where it is first';
    shows '.zone h2',      qr/^large\n/,                       'no card moves under the focus';
    blur();
    shows '.zone h2', qr/^closed\nlarge\nplans$/, 'and then its card is first too';
};

subtest 'a phone' => sub {
    shows "$PLANS .rules .name", qr/everyone/, 'has the rules';
    $browser->resize(360, 300);
    my $cells = "[...document.querySelectorAll('$PLANS .rules td')]";
    is $browser->evaluate("$cells.filter(cell => cell.checkVisibility() && cell.getBoundingClientRect().right <= 360).length"), 9,
        'with every figure in view';
    like $browser->evaluate("getComputedStyle($cells\[5], '::after').content"), qr/refused/, 'and labelled';
};

subtest 'a zone off screen' => sub {
    becomes_true '!zones.get("rules plans").isOnScreen', 'is out of view';
    wait_for_polls(2);
    my $age = $browser->text("$PLANS .rules .age");
    like $age, qr/^as of \d+\D\d\d\D\d\d$/, 'its lists say when they were read';
    $browser->evaluate('seen.calls = []');
    write_file($nginx->path('rules.json'), 'bad');
    shows 'nav .warn', qr/^plans /, 'its bad rules file shows';
    is $browser->evaluate('seen.calls.filter(url => url.includes("/plans/")).length'), 0, 'from the poll of all zones';

    $nginx->finish;
    shows '#notice', qr/each list is from the time below it/, 'the notice of an outage does not speak for the lists';
    is $browser->text("$PLANS .rules .age"), $age, 'which keep their times';
};

is_deeply $browser->evaluate('seen.faults'), [], 'no error, breach of policy or overlapping call';
undef $browser;
done_testing;
