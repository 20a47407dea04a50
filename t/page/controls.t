# The status page's buttons and its field for a key, in a browser.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use JSON::PP qw(decode_json encode_json);
use Page;
use Test::Traffic;

my $MARKUP = q{"'><img src=x onerror=hacked=1>&for=1y#+%41};
my $RULES  = encode_json({ rules => [ { name => 'all', per => ['user'], limits => [ { limit => 2, window => '1h' } ] } ] });
my $ZONES  = <<'END';
    limit_traffic_count_zone $http_x_key zone=quota:1m limit=100 window=1h top=10;
    limit_traffic_count_zone $limit_traffic_addr zone=ip:1m limit=1 window=1h ban=1h,1d ban_after=1;
    limit_traffic_rules_zone zone=plans:1m file=rules.json top=10 { user $http_x_key; }
    limit_traffic_req_zone   $http_x_key zone=tiers:1m rate=$arg_rate top=10;
    log_format calls '$request_method $uri $status';
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_other;
        location / { default_type text/html; return 200 '<body>Another origin</body>'; }
    }
END
my $nginx = nginx(files => { 'rules.json' => $RULES }, http_config => $ZONES, config => <<'END')->start;
    keepalive_requests 100000;
    location /limits/ { limit_traffic_api write=on; access_log logs/calls.log calls; }
    location /view/   { limit_traffic_api; }
    location /quota   { limit_traffic_count zone=quota; empty_gif; }
    location /ip      { limit_traffic_count zone=ip; empty_gif; }
    location /plans   { limit_traffic_rules zone=plans; empty_gif; }
    location /tiers   { limit_traffic_req zone=tiers burst=5 nodelay; empty_gif; }
END
my ($QUOTA, $IP, $PLANS, $TIERS) = map { ".zone[data-zone=$_]" } qw(quota ip plans tiers);
my $browser = open_browser($nginx);

sub status   { my ($path, $key) = @_; return $nginx->get($path, 'X-Key' => $key)->{status} }
sub api      { my ($path) = @_; return decode_json($nginx->get("/view/v1/zones/$path")->{body}) }
sub used     { my ($zone, $query) = @_; return api("$zone/keys?$query")->{limits}[0]{used} }
sub element  { my ($selector) = @_; return "document.querySelector('$selector')" }
sub focus    { my ($selector) = @_; return $browser->evaluate(element($selector) . '.focus()') }
sub focused  { return $browser->evaluate('document.activeElement.ariaLabel ?? document.activeElement.name') }
sub confirm  { return click('#question [name=confirm]') }
sub weigh    { my ($key, $count) = @_; return $nginx->load(path => '/quota', key => $key, requests => $count, connections => 1)->run }
sub mouse    { my ($type, @event) = @_; return $browser->call('Input.dispatchMouseEvent', type => "mouse$type", @event) }
sub withdraw { return mouse('Moved', x => 0, y => 0) }

sub place_of {
    my ($selector) = @_;
    return %{ $browser->evaluate('(box => ({ x: box.x + 5, y: box.y + 5 }))(' . element($selector) . '.getBoundingClientRect())') };
}

sub click_at {
    my (%place) = @_;
    mouse($_, %place, button => 'left', clickCount => 1) for qw(Pressed Released);
    return withdraw();
}

# Cards may move between measuring a place and clicking there, so only the dialog gets a real click.
sub click {
    my ($selector) = @_;
    return $selector =~ /^#question/ ? click_at(place_of($selector)) : $browser->evaluate(element($selector) . '.click()');
}

sub strike {
    my (@keys) = @_;
    my %codes = (Tab => 9, Enter => 13, Escape => 27);
    for my $key (@keys) {
        my @event = (key => $key, windowsVirtualKeyCode => $codes{$key}, text => $key eq 'Enter' ? "\r" : '');
        $browser->call('Input.dispatchKeyEvent', type => $_, @event) for qw(keyDown keyUp);
    }
    return;
}

sub type {
    my ($selector, $text) = @_;
    $browser->evaluate('(field => { field.focus(); field.select() })(' . element($selector) . ')');
    return $browser->call('Input.insertText', text => $text);
}

sub look_up { my ($zone, $text) = @_; type("$zone [name=key]", $text); return strike('Enter') }

subtest 'without write=on' => sub {
    weigh('kim', 3);
    visit('/view/');
    shows "$QUOTA .top .name", qr/^kim$/, 'a key is listed';
    is $browser->evaluate('[...document.querySelectorAll("[data-action]")].filter(button => button.checkVisibility()).length'), 0,
        'no button changes anything';
    look_up($QUOTA, 'kim');
    shows "$QUOTA .state", qr/^Looked up kim not banned quota per 1h: 3 of 100 used, 97 left, resets in /, 'a key can be looked up';
};

subtest 'ban, lift and reset' => sub {
    visit('/limits/');
    shows "$QUOTA .top .name", qr/^kim$/, 'a key is listed';
    click("$QUOTA .top [data-action=ban]");
    shows '#asked', qr/^Ban kim in zone quota\?$/, 'Ban asks';
    click('#question [name=cancel]');
    click("$QUOTA .top [data-action=reset]");
    shows '#asked', qr/^Reset kim in zone quota\?$/, 'Reset asks';
    strike('Escape');
    wait_for_polls(1);
    is $browser->evaluate('seen.calls.filter(url => url.includes("?key=")).length'), 0, 'Cancel and Escape call nothing';

    click("$QUOTA .top [data-action=ban]");
    type('#question [name=for]', 'soon');
    confirm();
    shows '#question .warn', qr/^Failed: "for" must be a time/, "the API's error is shown";
    type('#question [name=for]', '3h');
    confirm();
    shows "$QUOTA .bans tbody tr", qr/^kim (?:3 h|2 h 59 min)$/, 'the ban is listed with its length';
    is status('/quota', 'kim'), 503, 'and holds';

    click("$QUOTA .bans [data-action=lift]");
    shows '#asked', qr/^Lift the ban of kim in zone quota\?$/, 'Lift asks';
    confirm();
    shows "$QUOTA .bans", qr/No key is banned/, 'the ban goes';
    is used(quota => 'key=kim'), 3, 'and the count stays';

    click("$QUOTA .top [data-action=reset]");
    confirm();
    shows "$QUOTA .state", qr/^Reset kim not banned .* 0 of 100 used/, 'Reset reports';
    is used(quota => 'key=kim'), 0, 'that the count is gone';
};

subtest 'nothing moves under the mouse or the keyboard' => sub {
    my %place = place_of("$QUOTA .top [data-action=ban]");
    mouse('Moved', %place);
    weigh('lee', 10);
    weigh('kim', 1);
    shows "$QUOTA .top tbody tr", qr/^kim 5 1 4$/, 'a heavier key waits while the mouse is on the list';
    click_at(%place);
    shows '#asked', qr/^Ban kim /, 'so the click hits the key that it was meant for';
    strike('Escape');
    shows "$QUOTA .top .name", qr/^lee\nkim$/, 'and then the list is sorted';

    focus("$QUOTA .top .name");
    strike(qw(Tab Enter));
    is focused(), 'cancel', 'a question begins on Cancel';
    weigh('kim', 20);
    shows "$QUOTA .top tbody tr", qr/^lee 10 .*\nkim 25 /, 'the rows stay behind it';
    strike(qw(Tab Enter));
    shows "$QUOTA .state", qr/^Banned lee /, 'the keyboard confirms';
    is focused(), 'Ban lee', 'and is back where it was';

    type("$QUOTA [name=key]", 'half a k');
    $nginx->reload(http_config => $ZONES . 'limit_traffic_conn_zone all zone=added:1m;');
    shows '.zone h2', qr/^added$/m, 'a zone appears';
    is $browser->evaluate('document.activeElement.value'), 'half a k', 'and typing goes on';
};

subtest 'a hostile key' => sub {
    weigh($MARKUP, 1);
    status('/quota', "$MARKUP\xff") for 1 .. 30;
    shows "$QUOTA .top .name", qr/^\Q$MARKUP\E\x{fffd}\n/, 'is listed';
    click("$QUOTA .top [data-action=ban]");
    shows '#asked', qr/^Ban \Q$MARKUP\E\x{fffd} in zone quota\?$/, 'is text in the question';
    confirm();
    shows "$QUOTA .state", qr/^Banned \Q$MARKUP\E\x{fffd} /, 'and in the answer';
    is status('/quota', "$MARKUP\xff"), 503, 'exactly that key is banned';
    look_up($QUOTA, $MARKUP);
    shows "$QUOTA .state", qr/^Looked up \Q$MARKUP\E not banned .* 1 of 100 used/, 'a typed one is taken as it is';
    look_up($PLANS, 'rule=<img src%3Dx onerror%3Dhacked%3D1>#');
    shows "$PLANS .failure", qr/^Failed: unknown rule "<img src=x onerror=hacked=1>#"/, 'an error is text too';
    is $browser->evaluate('typeof hacked + document.images.length'), 'undefined0', 'no markup took effect';
};

subtest 'networks and earned bans' => sub {
    type("$IP [name=key]", '127.0.0.0/24');
    click("$IP form [data-action=ban]");
    shows '#asked', qr{^Ban 127\.0\.0\.0/24 in zone ip\?$}, 'a typed network';
    confirm();
    shows "$IP .bans .name", qr{^127\.0\.0\.0/24$}, 'is banned';
    is $nginx->get('/ip')->{status}, 503, 'with its addresses';
    look_up($IP, '127.0.0.0/24');
    shows "$IP .failure", qr/only the keys in it have counts/, 'it has no usage';
    look_up($IP, '127.0.0.1');
    shows "$IP .state", qr{ banned for [^/]* with the network 127\.0\.0\.0/24 0 earned bans }, 'an address names its network';
    click("$IP .state [data-action=lift]");
    confirm();
    shows "$IP .state", qr{^Lifted the ban of 127\.0\.0\.0/24 not banned}, 'whose ban can be lifted there';

    is_deeply [ map { $nginx->get('/ip')->{status} } 1 .. 3 ], [ 200, 503, 503 ], 'the address earns a ban';
    look_up($IP, '127.0.0.1');
    shows "$IP .state", qr/ banned for [\w ]+ 1 earned ban quota/, 'which is counted';
    shows "$IP .bans .name", qr/^(?!127\.0\.0\.0)\S+$/, 'and listed';
    click("$IP .bans [data-action=reset]");
    confirm();
    shows "$IP .state", qr/^Reset \S+ not banned 0 earned bans .* 0 of 1 used/, 'until it is reset from the list';
};

subtest 'rules and variable rates' => sub {
    status($_, 'a&b') for '/plans', ('/tiers?rate=1r/m') x 3;
    look_up($PLANS, 'rule=all&user=a%26b');
    shows "$PLANS .state",     qr/ 1 of 2 used/,        "a query names a rule's key";
    shows "$PLANS .top .name", qr/^rule=all&user=a&b$/, 'which is listed';
    click("$PLANS .top [data-action=ban]");
    confirm();
    shows "$PLANS .state", qr/^Banned rule=all/, 'and banned';
    is status('/plans', 'a&b'), 503, 'in earnest';

    type("$TIERS [name=rate]", '1r/m');
    look_up($TIERS, 'a&b');
    shows "$TIERS .state",     qr/ rate: [12][.\d]* used/, 'a key is looked up at its rate';
    shows "$TIERS .top .name", qr/^a&b$/,                  'listed';
    click("$TIERS .top [data-action=reset]");
    shows '#question label', qr/^At the rate [^\n]*$/, 'and Reset asks for the rate';
    confirm();
    shows "$TIERS .state", qr/^Reset a&b /, 'then acts';
    is used(tiers => 'key=a%26b&rate=1r/m'), 0, 'on that count';

    $browser->resize(360, 700);
    is $browser->evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth'), 0, 'it all fits a phone';
    is_deeply $browser->evaluate('seen.faults'), [], 'no error, breach of policy or overlapping call';
};

subtest 'a page of another origin' => sub {
    my $api = 'http://127.0.0.1:' . $nginx->port . '/limits/';
    my ($before, $bans) = (used(quota => 'key=kim'), api('quota/bans')->{total});
    $browser->visit('http://127.0.0.1:' . $nginx->port('other') . '/');
    shows 'body', qr/^Another origin$/, 'is open';
    my $log     = $nginx->log_file('calls.log')->from_now;
    my $results = $browser->evaluate(<<"END");
    (async () => {
        const zone = "${api}v1/zones/quota/", charge = zone + "keys?key=kim&cost=5";
        const attempt = (url, options) => fetch(url, options).then(reply => reply.type, () => "blocked");
        const results = [
            await attempt(zone + "bans?key=kim&for=1h", { method: "PUT" }),
            await attempt(zone + "bans?key=lee", { method: "DELETE" }),
            await attempt(zone + "keys?key=kim", { method: "DELETE" }),
            await attempt(charge, { method: "POST", mode: "no-cors" }),
        ];
        await new Promise(onload => document.body.append(Object.assign(document.createElement("iframe"), { src: "$api", onload })));
        return results;
    })()
END
    is_deeply $results, [qw(blocked blocked blocked opaque)], 'its fetches get nothing';
    is $browser->call('Page.getFrameTree')->{frameTree}{childFrames}[0]{frame}{unreachableUrl}, $api, 'its frame does not get the page';

    $browser->evaluate(qq{document.body.innerHTML = '<form method=post action="${api}v1/zones/quota/keys?key=kim&cost=5">'; document.forms[0].submit()});
    my $refused = qr/\A(?:OPTIONS \S+ 403\n){3}(?:POST \S+ 403\n){2}\z/;
    like $browser->settle(sub { $log->text =~ s/^GET .*\n//gmr }, $refused), $refused, 'nginx refuses the fetches and a form';
    is_deeply [ used(quota => 'key=kim'), api('quota/bans')->{total} ], [ $before, $bans ], 'and nothing has changed';
};

undef $browser;
$nginx->finish;
done_testing;
