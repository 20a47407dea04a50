# The HTML report in a real browser.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib", "$FindBin::Bin/../page";
use Browser;
use Cli;
use File::Temp;
use Test::More;
use Test::Traffic::Util qw(write_file);

my $MARKUP    = q{</td><script>document.title='ran'</script><img src=x onerror=alert(1)>&amp;};
my $directory = File::Temp->newdir;

sub line {
    my ($user, $offset, $agent) = @_;
    return sprintf qq{%s %d.000 "GET /<b>a</b> HTTP/1.1" "%s"\n}, $user, 1_780_000_000 + $offset, $agent;
}

write_file("$directory/nginx.conf", <<'CONF');
log_format short '$remote_user $msec "$request" "$http_user_agent"';
limit_req_zone $remote_user zone=users:1m rate=1r/s;
limit_req zone=users burst=1;
CONF
write_file("$directory/access.log", join '', (map { line('<i>eve</i>', 0, $MARKUP) } 1 .. 5), line('bob', 9, 'curl'), "$MARKUP\n");
limit_traffic('replay', '-c', "$directory/nginx.conf", '--html', "$directory/report.html", "$directory/access.log");

my $browser = Browser->new;
$browser->visit("file://$directory/report.html");
like $browser->settle(sub { $browser->text('.hits td') }, qr/eve/), qr{^<i>eve</i>\n3\n1\n/<b>a</b>\n\Q$MARKUP\E$},
    'a key, a path and a user agent stay text';
is $browser->text('.caveats pre'), "$directory/access.log:7: $MARKUP", 'and so does a skipped line';
is $browser->evaluate('document.querySelectorAll("script, img, i, [src], [href]").length'), 0, 'nothing runs or is loaded';
is $browser->text('h2'), 'users req by $remote_user', 'the zone has a heading';
like $browser->text('.counts tr'), qr/^passed 2 \(33\.3%\)\ndelayed 1 \(16\.7%\)\nrefused 3 \(50\.0%\)$/m, 'and its figures';

my $heights = 'JSON.stringify([...document.querySelectorAll("rect")].map(it => Math.round(5 * it.getBoundingClientRect().height / it.ownerSVGElement.clientHeight)))';
is $browser->evaluate($heights), '[1,1,3,1]', 'the timeline has bars as high as their figures';
like $browser->evaluate('document.querySelector("svg title").textContent'), qr/ UTC, 1 passed, 1 delayed, 3 refused$/, 'which they tell';

$browser->resize(375, 700);
ok $browser->evaluate('document.documentElement.scrollWidth <= innerWidth'), 'it fits a phone';

done_testing;
