package Test::Traffic::Log;

# A log file that a test reads or waits on.

use strict;
use warnings;

use Test::Traffic::Util qw(read_file wait_until);

sub new {
    my ($class, $path, $offset) = @_;
    return bless { path => $path, offset => $offset // 0 }, $class;
}

# The same log without what has been written so far.
sub from_now {
    my ($self) = @_;
    return ref($self)->new($self->{path}, -s $self->{path} || 0);
}

sub text {
    my ($self) = @_;
    return substr read_file($self->{path}), $self->{offset};
}

# Whole lines that contain a string or match a regex; in scalar context, how many.
sub lines {
    my ($self, $pattern) = @_;
    my $regex = as_regex($pattern // qr/^/);
    return grep { $_ =~ $regex } $self->text =~ /^(.*)\n/mg;
}

sub wait_for {
    my ($self, $pattern, $count) = @_;
    $count //= 1;
    wait_until("$count of \"$pattern\" in $self->{path}", sub { $self->lines($pattern) >= $count });
    return $self->lines($pattern);
}

sub as_regex {
    my ($pattern) = @_;
    return ref $pattern ? $pattern : qr/\Q$pattern\E/;
}

1;
