# The status page, in a browser.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use JSON::PP qw(decode_json encode_json);
use Page;
use Test::Traffic;
use Test::Traffic::Util qw(write_file);

my $MARKUP = q{"'><script>hacked=1</script><img src=x onerror=hacked=1>&amp;};
my $KEY    = "$MARKUP\xff";
my $SHOWN  = quotemeta "$MARKUP\x{fffd}";

my $RULES = encode_json({
    rules => [
        { name => 'idle',     when => { user => 'nobody' } },
        { name => 'everyone', per  => ['user'], limits => [ { limit => 2, window => '1h' } ] },
    ]
});
my $ZONES = <<'END';
    limit_traffic_count_zone $http_x_key zone=quota:1m limit=3 window=1h ban=1h ban_after=2 top=10;
    limit_traffic_rules_zone zone=plans:1m file=rules.json ban=1h top=10 { user $http_x_key; }
    limit_traffic_req_zone   $http_x_key "zone=<i>a/b?:1m" rate=100r/s;
    limit_traffic_count_zone $http_x_key zone=tiny:32k limit=1 window=1h top=10;
END
my $nginx = nginx(files => { 'rules.json' => $RULES }, http_config => $ZONES, config => <<'END')->start;
    keepalive_requests 100000;
    location /limits/ { limit_traffic_api; }
    location /bare    { limit_traffic_api; }
    location /quota   { limit_traffic_count zone=quota; empty_gif; }
    location /plans   { limit_traffic_rules zone=plans; empty_gif; }
    location /rate    { limit_traffic_req "zone=<i>a/b?" burst=20; empty_gif; }
    location /tiny    { limit_traffic_count zone=tiny dry_run; empty_gif; }
END
my ($QUOTA, $PLANS, $RATE, $TINY) = map { qq{.zone[data-zone="$_"]} } 'quota', 'plans', '<i>a/b?', 'tiny';

my $browser = open_browser($nginx);

sub bars { my ($zone, $result) = @_; return "document.querySelector('$zone path[data-result=$result]').getBBox().height" }

subtest 'before any traffic' => sub {
    visit('/bare');
    shows '.zone h2',     qr{^quota\nplans\n<i>a/b\?\ntiny$}, 'every zone appears, at a path without a slash';
    shows "$QUOTA .top",  qr/No requests in the last minute/, 'no heavy keys';
    shows "$RATE .bans",  qr/No key is banned/,               'no bans, in a zone whose name needs escaping';
    shows "$RATE .top",   qr/add top=100/,                    'a zone without key text says how to keep it';
    is $browser->text('.warn, #stores'), '', 'nothing warns';
};

subtest 'traffic' => sub {
    visit('/limits/?from=bookmark');
    shows "$QUOTA .legend", qr/^0 passed 0 in all 0 delayed 0 in all 0 refused 0 in all$/, 'all is zero, at a path with a slash';
    $nginx->get($_, 'X-Key' => $KEY) for ('/quota') x 7, ('/plans') x 3, ('/tiny') x 3;
    $nginx->load(path => '/rate', key => 'one', requests => 10, connections => 10, pipeline => 1)->run;

    shows "$QUOTA .legend", qr/passed 3 in all .* refused 4 in all$/,         'the totals are what was sent';
    shows "$TINY .legend",  qr/ refused 0 in all .* dry-run refused 2 in all$/, 'a dry run stands apart';
    shows "$TINY .top table", qr/refused dry-run refused cost $SHOWN 3 0 2 1$/, 'also among the heaviest keys';
    becomes_true bars(@$_), "the chart draws $_->[1]"
        for [ $QUOTA, 'passed' ], [ $QUOTA, 'rejected' ], [ $TINY, 'rejected_dry_run' ];
    becomes_true bars($RATE, 'delayed'), 'the chart draws delayed';
    is $browser->evaluate(bars($TINY, 'rejected')), 0, 'and nothing that did not happen';
    shows "$PLANS .rules tbody tr", qr/^everyone limit=2 window=1h \S+ 2 0 1 0 0 2\nidle statistics only /, 'the busiest rule is first';
};

subtest 'a key with markup, quotes and invalid UTF-8 stays text' => sub {
    shows "$QUOTA .top tbody tr",  qr/^$SHOWN 7 4 3$/,                     'among the heaviest';
    shows "$QUOTA .bans tbody tr", qr/^$SHOWN \d+ (?:h|min)[ \ds]*$/,                  'in the bans';
    shows "$PLANS .top tbody tr",  qr/^rule=everyone&user=$SHOWN 3 1 2$/,  "among a rules zone's heaviest";
    shows "$PLANS .bans tbody tr", qr/^rule=everyone&user=$SHOWN \d+ (?:h|min)[ \ds]*$/, 'and in its bans';

    $browser->call('Browser.grantPermissions', permissions => [qw(clipboardReadWrite clipboardSanitizedWrite)]);
    $browser->evaluate("document.querySelector('$QUOTA .bans button').click()");
    shows '#copied', qr/^Copied the key's query: key=\S+%FF /, 'a click copies its query';
    my $query = $browser->evaluate('navigator.clipboard.readText()');
    is decode_json($nginx->get("/limits/v1/zones/quota/keys?$query")->{body})->{limits}[0]{used}, 3, 'which names that key';

    $browser->evaluate("delete Navigator.prototype.clipboard; document.querySelector('$QUOTA .top button').click()");
    is $browser->evaluate('String(getSelection())'), $query, 'without a clipboard the query is selected';

    write_file($nginx->path('rules.json'), '{"rules": [{"<img src=x onerror=hacked=1>": 1}]}');
    shows "$PLANS .trouble", qr/last good rules stay.*<img src=x onerror=hacked=1>/, 'so does the error of a bad rules file';
    shows 'nav .warn', qr/^plans /, 'which marks the zone in the index';

    is $browser->evaluate('typeof hacked'), 'undefined', 'no script ran';
    is $browser->evaluate('document.querySelectorAll("script, img, i").length'), 1, "the page's own script is the only such element";
};

subtest 'a phone, at night' => sub {
    my $background = 'getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]';
    ok $browser->evaluate("$background > 200"), 'light by default';
    $browser->call('Emulation.setEmulatedMedia', features => [ { name => 'prefers-color-scheme', value => 'dark' } ]);
    $browser->resize(360, 700);
    ok $browser->evaluate("$background < 50"), 'dark when asked';
    is $browser->evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth'), 0, 'nothing sticks out';

    wait_for_polls(2);
    $browser->evaluate('seen.calls = []');
    wait_for_polls(7);
    is $browser->evaluate('seen.calls.filter(url => url.includes("/tiny/")).length'), 0, 'the lists of a zone off screen are not read';
    $browser->resize(1300, 1600);
};

subtest 'a zone that is too small' => sub {
    $nginx->load(path => '/tiny', key => sub { $_[0] }, requests => 3000)->run;
    shows "$TINY .fullness", qr/^Full [\d,]+ keys \S [\d,]+ always fit \S [1-9][\d,]* evicted$/, 'is full, and no more';
    shows "$TINY .trouble",  qr/losing keys/, 'and says so';
};

subtest 'a hidden tab' => sub {
    $browser->set_window('minimized');
    becomes_true 'document.hidden', 'the tab is hidden';
    is $browser->evaluate('seen.calls = []; new Promise(done => setTimeout(() => done(seen.calls.length), 2500))'), 0, 'and calls nothing';
    $browser->set_window('normal');
    becomes_true 'seen.calls.length', 'until it is shown';
};

subtest 'a restart' => sub {
    $nginx->stop;
    shows '#notice', qr/^The API is not answering: no connection\. The figures are from \d/, 'a notice says how old the figures are';
    $nginx->configure(files => { 'rules.json' => $RULES })->start;
    $nginx->get('/quota', 'X-Key' => 'new');
    shows '#notice',        qr/^$/,                       'it goes when nginx is back';
    shows "$QUOTA .reset",  qr/^counters restarted at \d/, 'the restart is noted';
    shows "$QUOTA .legend", qr/^[\d.<]+ passed 1 in all 0 delayed 0 in all 0 refused 0 in all$/, 'and no rate is negative';
};

subtest 'ten thousand rules' => sub {
    my @rules = map { { name => "customer-$_", when => { user => "user-$_" } } } 1 .. 10_000;
    $nginx->reload(files => { 'rules.json' => encode_json({ rules => \@rules }) });
    $nginx->get('/plans', 'X-Key' => 'user-7777');
    is_deeply $browser->evaluate('seen.faults'), [], 'so far no error, breach of policy or overlapping call';

    visit('/limits/');
    shows "$PLANS .rules .note", qr/^10 of 10,000 shown/, 'only a few are shown';
    shows "$PLANS .rules .name", qr/^customer-7777\n/,    'the busiest first';
    $browser->evaluate("document.querySelector('$PLANS .rules input').focus()");
    $browser->call('Input.insertText', text => 'Customer-9876');
    shows "$PLANS .rules .name", qr/^customer-9876$/, 'the filter finds any other';
};

subtest 'a store' => sub {
    my $port  = $nginx->port('redis');
    my @redis = ($ENV{TEST_REDIS_SERVER} // 'redis-server', qw(--bind 127.0.0.1 --save), '', '--port', $port, '--dir', $nginx->dir);
    ## no critic (RequireBriefOpen)
    my $pid = open my $output, '-|', @redis or die "redis-server: $!";
    ## use critic
    local $SIG{__DIE__} = sub { kill 'KILL', $pid if !$^S };
    1 until (<$output> // die 'redis-server did not start') =~ /ready to accept/i;

    $nginx->reload(http_config => $ZONES =~ s/zone=quota:1m/$& store=shared/r . "limit_traffic_store shared redis://127.0.0.1:$port timeout=5s;");
    $nginx->get('/quota', 'X-Key' => 'stored');
    shows '#stores tbody tr', qr/^shared up /, 'is up';

    kill 'KILL', $pid;
    close $output;
    $nginx->get('/quota', 'X-Key' => "stored-$_") for 1 .. 20;
    shows '#stores tbody tr',  qr/^shared \S down /,                      'and then down';
    shows "$QUOTA .trouble",   qr/shared is down, so on_error=local/,     'which its zone explains';
    shows "$QUOTA .bans",      qr/Not up to date: the store .* did not answer/, 'and whose bans are then unknown';
    is $browser->text('#notice'), '', 'while the rest of the page lives on';
};

is_deeply $browser->evaluate('seen.faults'), [], 'no error, breach of policy or overlapping call';
undef $browser;
$nginx->finish;
done_testing;
