package Test::Traffic::StateFile;

# Reads and edits a state file that no nginx has open. docs/formats.md has the format.

use strict;
use warnings;

use Carp        qw(croak);
use Digest::SHA qw(sha256_hex);
use Time::HiRes qw(stat);

use Test::Traffic::Util qw(read_file write_file);

my %FIELDS = (
    version    => [ 16, 'Q<' ],
    table_size => [ 24, 'Q<' ],
    boot_id    => [ 32, 'a36' ],
    last_used  => [ 72, 'q<' ],
    wall_lead  => [ 80, 'q<' ],
    has_lead   => [ 88, 'Q<' ],
    boot_lead  => [ 96, 'q<' ],
);
my $SECOND = 1_000_000_000;

sub new {
    my ($class, $path) = @_;
    return bless { path => $path }, $class;
}

sub path  { my ($self) = @_; return $self->{path} }
sub bytes { my ($self) = @_; return read_file($self->{path}) }
sub inode { my ($self) = @_; return (stat $self->{path})[1] }

sub overwrite {
    my ($self, $bytes) = @_;
    write_file($self->{path}, $bytes);
    return $self;
}

# Changes if the file is written, touched or replaced, or gains a temporary neighbour.
sub snapshot {
    my ($self) = @_;
    return join ' ', glob("$self->{path}*"), (stat $self->{path})[ 1, 7, 9 ], sha256_hex($self->bytes);
}

sub field {
    my ($self, $name)   = @_;
    my ($at,   $format) = @{ $FIELDS{$name} // croak "no field $name" };
    return unpack "x$at $format", $self->bytes;
}

sub set_field {
    my ($self, $name, $value) = @_;
    my ($at,    $format) = @{ $FIELDS{$name} // croak "no field $name" };
    my ($bytes, $packed) = ($self->bytes, pack $format, $value);
    substr $bytes, $at, length $packed, $packed;
    return $self->overwrite($bytes);
}

# As if last used in another boot, `down` seconds ago by the wall clock.
sub reboot {
    my ($self, %options) = @_;
    $self->set_field(boot_id => '00000000-0000-4000-8000-000000000000');
    return $self->set_field(wall_lead => (time - $options{down}) * $SECOND - $self->field('last_used'));
}

# As the first release writes it, which does not tie its clock to the machine's uptime.
sub forget_boot_lead {
    my ($self) = @_;
    return $self->set_field(has_lead => 0)->set_field(boot_lead => 0);
}

# As if the file's own steady clock had been `$seconds` further on throughout.
sub advance_clock {
    my ($self, $seconds) = @_;
    my $bytes = $self->bytes;
    for (my $at = 4096 + 128; $at < length $bytes; $at += 16) {
        my ($low, $high) = unpack "x$at Q< Q<", $bytes;
        my $expiry = ($high & 0xfff) << 28 | $low >> 36 or next;
        $expiry += $seconds * 1000;
        substr $bytes, $at, 16, pack 'Q< Q<', $expiry << 36 | $low & (1 << 36) - 1, $high & ~0xfff | $expiry >> 28;
    }
    $self->overwrite($bytes);
    $self->set_field(last_used => $self->field('last_used') + $seconds * $SECOND);
    return $self->set_field(wall_lead => $self->field('wall_lead') - $seconds * $SECOND);
}

1;
