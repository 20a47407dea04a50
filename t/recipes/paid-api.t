# nginx-conf/paid-api.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../page";
use Browser;
use JSON::PP qw(decode_json);
use List::Util qw(sum0);
use POSIX qw(strftime tzset);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Util qw(read_file wait_until);

my $EXAMPLES = "$FindBin::Bin/../../nginx-conf";
my %KEY_OF   = (acme => 'key-1', initech => 'key-2', hooli => 'key-3', map { ("customer-$_" => "more-$_") } 1 .. 100);
my $rules    = read_file("$EXAMPLES/paid-api.json");

# A slower rate makes a burst of the same size however slow the machine is.
my $nginx = nginx(
    conf_file => "$EXAMPLES/paid-api.conf",
    files     => { 'paid-api.json' => $rules },
    replace   => { 'rate=10r/s'    => 'rate=1r/h', '"Bearer key-3" hooli;' => '"Bearer key-3" hooli; "~more-(\d+)" customer-$1;' },
);
my ($site, $api) = map { $nginx->client(port => $nginx->port($_)) } 18080, 18082;
$nginx->start;

sub ask { my ($customer, $path) = @_; return $site->get($path, Authorization => "Bearer $KEY_OF{$customer}") }
sub usage { my ($customer) = @_; return decode_json(ask($customer, '/v1/usage')->{body}) }

# What the clocks of a time zone show when the customer's month turns.
sub turn_of {
    my ($customer, $zone, $days_later) = @_;
    my $moment = 60 * int((time + usage($customer)->{reset} + 30) / 60) + 86_400 * ($days_later // 0);
    local $ENV{TZ} = $zone;
    tzset;
    return strftime '%d %H:%M', localtime $moment;
}

subtest 'billing dates' => sub {
    is turn_of(qw(hooli UTC)),           '01 00:00', 'the free plan turns with the calendar';
    is turn_of(qw(acme Asia/Singapore)), '03 00:00', 'a paid one on its own date, in its own time zone';
    like turn_of(qw(initech America/New_York)),      qr/^(28|29|30|31) 00:00/, 'the 31st';
    like turn_of(qw(initech America/New_York 1.25)), qr/^01/,                  'is the last day of any month';
};

subtest 'a customer uses up the free plan' => sub {
    is ask(qw(hooli /v1/ping))->{headers}{'x-ratelimit-remaining'}, 99, 'a call costs 1';
    ask(qw(hooli /v1/broken));
    is usage('hooli')->{remaining}, 99, 'a failed call and a look at the usage cost nothing';
    ask(qw(hooli /v1/report)) for 1 .. 3;
    my $refusal = ask(qw(hooli /v1/ping));
    is_deeply [ $refusal->{status}, decode_json($refusal->{body})->{limit} ], [ 429, 'plans/free' ], 'reports cost 40';

    my $log = $nginx->error_log->from_now;
    is_deeply [ @{ usage('hooli') }{qw(limit remaining)} ], [ 100, 0 ], 'the usage can still be read';
    is $log->text, '', 'without a line in the error log';
};

subtest 'a page of another origin' => sub {
    my $browser = Browser->new;
    $browser->visit('http://127.0.0.1:' . $nginx->port(18081) . '/');
    $browser->settle(sub { $browser->text('body') }, qr/ok/);
    my $url  = 'http://127.0.0.1:' . $nginx->port(18080) . '/v1/ping';
    my $read = "async reply => [reply.status, reply.headers.get('Retry-After') > 0, (await reply.json()).limit].join(' ')";
    is $browser->evaluate("fetch('$url', {headers: {Authorization: 'Bearer key-3'}}).then($read)"), '429 true plans/free',
        'gets its preflight through, and reads the refusal';
    is $site->request('OPTIONS /v1/ping', headers => [ Authorization => 'Bearer key-1' ])->{status}, 204, 'a preflight';
    is usage('acme')->{remaining}, 10_000, 'is free';
};

subtest 'a change of plan' => sub {
    replace_file($nginx->path('paid-api.json'), $rules =~ s/"globex"/"globex", "hooli"/r);
    wait_until('the new plan', sub { usage('hooli')->{limit} == 10_000 });
    is api($api, 'GET plans/keys?rule=free&customer=hooli')->{limits}[0]{used}, 121, 'either rule has the usage';
    wait_until('each worker', sub { ask(qw(hooli /v1/broken))->{status} == 500 });
    is api($api, 'GET plans/keys?rule=pro-3rd&customer=hooli')->{limits}[0]{remaining}, 9879, 'which stays';
    is turn_of(qw(hooli UTC)), '01 00:00', 'and so does the end of the month that has begun';
};

subtest 'the billing log' => sub {
    my @lines = grep { $_->{customer} eq 'hooli' } map { decode_json($_) } $nginx->log_file('../billing.log')->lines(qr/./);
    is sum0(map { $_->{cost} || 0 } @lines), 121, 'adds up to the usage';
    is api($api, 'POST plans/keys?rule=free&customer=hooli&cost=-50')->{limits}[0]{used}, 71, 'a credit';
};

subtest 'the rollout' => sub {
    my $is_refused = sub { my ($customer) = @_; grep { ask($customer, '/v1/ping')->{status} == 429 } 1 .. 22 };
    my $log        = $nginx->error_log->from_now;
    my $refused    = grep { $is_refused->("customer-$_") } 1 .. 100;
    ok $refused >= 3 && $refused <= 20, "is enforced for about a tenth of the customers: $refused";
    is scalar $log->lines(qr/dry run.* by zone "bursts"/), 100 - $refused, 'and logged for the others';
};

$nginx->finish;
done_testing;
