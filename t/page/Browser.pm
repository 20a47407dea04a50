package Browser;

# One tab of a headless Chromium, driven through its DevTools pipe.

use strict;
use warnings;

use Carp qw(croak);
use File::Temp;
use IO::Select;
use JSON::PP qw(decode_json encode_json);
use POSIX qw(_exit dup2);
use Socket qw(AF_UNIX SOCK_STREAM);
use Time::HiRes qw(sleep);

use Test::Traffic::Util qw(now patience read_file);

my @FLAGS = qw(
    --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --disable-dev-shm-usage --no-proxy-server --remote-debugging-pipe
);

# A browser on a busy machine is far slower than nginx.
my $PATIENCE = 4 * patience();

sub new {
    my ($class) = @_;
    my $home = File::Temp->newdir;
    socketpair my $ours, my $theirs, AF_UNIX, SOCK_STREAM, 0 or croak "socketpair: $!";
    my $pid = fork // croak "fork: $!";
    if (!$pid) {
        local @ENV{qw(HOME TMPDIR)} = ("$home") x 2;
        open STDOUT, '>',  "$home/output" or _exit(126);
        open STDERR, '>&', \*STDOUT       or _exit(126);

        # Chromium reads descriptor 3 and writes 4. By way of a third, both stay open across exec.
        dup2(fileno $theirs, 100);
        dup2(100, $_) for 3, 4;
        exec 'chromium', @FLAGS, ($> == 0 ? '--no-sandbox' : ()), "--user-data-dir=$home/profile", 'about:blank' or _exit(127);
    }
    close $theirs;

    my $self = bless { pid => $pid, owner => $$, socket => $ours, home => $home, unread => '', last_id => 0 }, $class;
    my $tab  = $self->call('Target.createTarget', url => 'about:blank')->{targetId};
    $self->{session} = $self->call('Target.attachToTarget', targetId => $tab, flatten => JSON::PP::true)->{sessionId};
    $self->call('Page.enable');
    return $self;
}

sub call {
    my ($self, $method, %parameters) = @_;
    my %message = (id => ++$self->{last_id}, method => $method, params => \%parameters);
    $message{sessionId} = $self->{session} if $self->{session};
    syswrite $self->{socket}, encode_json(\%message) . "\0";

    my $reply = {};
    $reply = $self->_next_message until ($reply->{id} // 0) == $message{id};
    return $reply->{result} // croak "$method: $reply->{error}{message}";
}

sub _next_message {
    my ($self) = @_;
    while (index($self->{unread}, "\0") < 0) {
        IO::Select->new($self->{socket})->can_read($PATIENCE) or croak 'timed out waiting for chromium';
        sysread $self->{socket}, $self->{unread}, 1 << 20, length $self->{unread}
            or croak "chromium is not on PATH, or has stopped:\n" . read_file("$self->{home}/output");
    }
    (my $message, $self->{unread}) = split /\0/, $self->{unread}, 2;
    return decode_json($message);
}

sub visit {
    my ($self, $url) = @_;
    return $self->call('Page.navigate', url => $url);
}

sub resize {
    my ($self, $width, $height) = @_;
    my %screen = (width => $width, height => $height, deviceScaleFactor => 1, mobile => JSON::PP::false);
    return $self->call('Emulation.setDeviceMetricsOverride', %screen);
}

# `minimized` hides the tab, and `normal` shows it.
sub set_window {
    my ($self, $state) = @_;
    my $window = $self->call('Browser.getWindowForTarget')->{windowId};
    return $self->call('Browser.setWindowBounds', windowId => $window, bounds => { windowState => $state });
}

# The value of a JavaScript expression, or of the promise that it gives.
sub evaluate {
    my ($self, $expression) = @_;
    my $reply = $self->call('Runtime.evaluate', expression => $expression, map { $_ => JSON::PP::true } qw(returnByValue awaitPromise userGesture));
    croak "$expression: $reply->{exceptionDetails}{exception}{description}" if $reply->{exceptionDetails};
    return $reply->{result}{value};
}

# What a reader sees in the elements that match, with one space for any gap and a line for each element.
sub text {
    my ($self, $selector) = @_;
    my $seen = "[...document.querySelectorAll(`$selector`)].filter(element => element.checkVisibility())";
    return $self->evaluate("$seen.map(element => element.innerText.replace(/\\s+/g, ' ').trim()).join('\\n')");
}

# Calls `$read` until what it gives matches or time is up, and returns the last of it.
sub settle {
    my ($self, $read, $pattern) = @_;
    my ($deadline, $value) = (now() + $PATIENCE);
    sleep 0.05 while ($value = $read->() // '') !~ $pattern && now() < $deadline;
    return $value;
}

# Chromium ends when its pipe closes.
sub DESTROY {
    my ($self) = @_;
    return if $self->{owner} != $$;
    local $? = $?;
    shutdown $self->{socket}, 2 if $self->{socket};
    waitpid $self->{pid}, 0;
    return;
}

1;
