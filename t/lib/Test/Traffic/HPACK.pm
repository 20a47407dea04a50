package Test::Traffic::HPACK;

# HTTP/2 header compression (RFC 7541). There is no dynamic table, because
# nginx never refers to it in a response.

use strict;
use warnings;

use Carp qw(croak);

# The entries of the static table that nginx uses.
my %STATUS = (8 => 200, 9 => 204, 10 => 206, 11 => 304, 12 => 400, 13 => 404, 14 => 500);
my %NAME   = (
    (map { $_ => ':status' } keys %STATUS),
    28 => 'content-length', 31 => 'content-type', 33 => 'date', 44 => 'last-modified',
    46 => 'location',       54 => 'server',       59 => 'vary',
);

# The Huffman code is canonical, so the symbols of each length determine it.
# These lengths cover printable ASCII.
my %SYMBOLS_BY_LENGTH = (
    5  => '012aceiost',
    6  => ' %-./3456789=A_bdfghlmnpru',
    7  => ':BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz',
    8  => '&*,;XZ',
    10 => '!"()?',
    11 => q{'+|},
    12 => '#>',
    13 => "\0" . '$@[]~',
    14 => '^}',
    15 => '<`{',
    19 => '\\',
);
my %SYMBOL;
my $code = 0;
for my $length (5 .. 19) {
    $SYMBOL{ sprintf '%0*b', $length, $code++ } = $_ for split //, $SYMBOLS_BY_LENGTH{$length} // '';
    $code <<= 1;
}
my $ANY_CODE = join '|', sort keys %SYMBOL;

sub encode {
    my (@fields) = @_;
    return join '', map { "\0" . _literal(lc $_->[0]) . _literal($_->[1]) } @fields;
}

sub decode {
    my ($block) = @_;
    my @fields;
    while (length $block) {
        my $first = ord $block;
        if ($first & 0x80) {
            push @fields, [ ':status', $STATUS{ _take_integer(\$block, 7) } ];
        }
        elsif (($first & 0xe0) == 0x20) {
            _take_integer(\$block, 5);    # a table size update
        }
        else {
            my $index = _take_integer(\$block, $first & 0x40 ? 6 : 4);
            my $name  = $index ? $NAME{$index} // croak("unknown HPACK index $index") : _take_string(\$block);
            push @fields, [ $name, _take_string(\$block) ];
        }
    }
    return @fields;
}

sub _literal {
    my ($text) = @_;
    my $length = length $text;
    return chr($length) . $text if $length < 127;
    my $prefix = "\x7f";
    for ($length -= 127; $length >= 128; $length >>= 7) {
        $prefix .= chr($length & 0x7f | 0x80);
    }
    return $prefix . chr($length) . $text;
}

sub _take_integer {
    my ($block, $bits) = @_;
    my $mask  = (1 << $bits) - 1;
    my $value = ord(substr $$block, 0, 1, '') & $mask;
    return $value if $value < $mask;
    for (my ($shift, $byte) = (0, 0x80); $byte & 0x80; $shift += 7) {
        $byte = ord substr $$block, 0, 1, '';
        $value += ($byte & 0x7f) << $shift;
    }
    return $value;
}

sub _take_string {
    my ($block) = @_;
    my $is_huffman = ord($$block) & 0x80;
    my $length     = _take_integer($block, 7);
    my $bytes      = substr $$block, 0, $length, '';
    return $bytes if !$is_huffman;

    my ($bits, $text) = (unpack('B*', $bytes), '');
    $text .= $SYMBOL{$1} while $bits =~ /\G($ANY_CODE)/gc;
    croak 'a header is not printable ASCII' if $bits !~ /\G1{0,7}\z/;
    return $text;
}

1;
