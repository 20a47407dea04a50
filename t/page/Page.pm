package Page;

# The status page in a browser, and assertions on what it comes to show.

use strict;
use warnings;

use Browser;
use Exporter 'import';
use Test::More;

our @EXPORT = qw(open_browser visit shows becomes_true wait_for_polls);

my ($browser, $nginx);

# The page's `seen` has its calls and faults. A number put in `seen.lag` holds up its next poll's reply by so many ms.
sub open_browser {
    ($nginx) = @_;
    binmode Test::More->builder->$_, ':encoding(UTF-8)' for qw(output failure_output);
    $browser = Browser->new;
    $browser->resize(1300, 1600);
    $browser->call('Page.addScriptToEvaluateOnNewDocument', source => <<'END');
    window.seen = { faults: [], calls: [], lag: [], inFlight: 0 };
    addEventListener("error", event => seen.faults.push(event.message));
    addEventListener("unhandledrejection", event => seen.faults.push(String(event.reason)));
    addEventListener("securitypolicyviolation", event => seen.faults.push(event.violatedDirective));
    // The page's time runs four times as fast, since most of this test waits for its next poll.
    const realNow = performance.now.bind(performance), realTimeout = setTimeout;
    performance.now = () => 4 * realNow();
    window.setTimeout = (callback, delay) => realTimeout(callback, delay / 4);
    const realFetch = fetch;
    window.fetch = (url, options) => {
        seen.calls.push(url);
        if (seen.inFlight++) seen.faults.push(`${url} overlaps another call`);
        const lag = url.endsWith("/v1/zones") && seen.lag.shift();
        const arrive = reply => lag ? new Promise(resume => realTimeout(resume, lag, reply)) : reply;
        return realFetch(url, options).then(arrive).finally(() => seen.inFlight--);
    };
END
    return $browser;
}

sub visit { my ($path) = @_; return $browser->visit('http://127.0.0.1:' . $nginx->port . $path) }

sub shows {
    my ($selector, $pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return like $browser->settle(sub { $browser->text($selector) }, $pattern), $pattern, $name;
}

sub becomes_true {
    my ($expression, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return ok $browser->settle(sub { $browser->evaluate("Boolean($expression)") }, qr/1/), $name;
}

sub wait_for_polls {
    my ($count) = @_;
    my $polls   = 'seen.calls.filter(url => url.endsWith("/v1/zones")).length';
    my $wanted  = $browser->evaluate($polls) + $count;
    return $browser->settle(sub { $browser->evaluate("$polls >= $wanted") }, qr/1/);
}

# Chromium must end before Perl begins to destroy objects in any order.
END { undef $browser }

1;
