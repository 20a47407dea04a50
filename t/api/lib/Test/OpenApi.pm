package Test::OpenApi;

# docs/openapi.json, as a validator that also finds the fields that it does not describe.

use strict;
use warnings;

use Exporter 'import';
use FindBin;
use JSON::PP qw(decode_json);
use JSON::Validator::Schema::OpenAPIv3;

use Test::Traffic::Util qw(read_file);

our @EXPORT = qw(strict_openapi);

sub strict_openapi {
    my $document = decode_json(read_file("$FindBin::Bin/../../docs/openapi.json"));
    _forbid_other_fields($document);
    return JSON::Validator::Schema::OpenAPIv3->new($document);
}

# The file itself allows them, so that a client that is generated from it accepts a later release's replies.
sub _forbid_other_fields {
    my ($node) = @_;
    _forbid_other_fields($_) for ref $node eq 'HASH' ? values %$node : ref $node eq 'ARRAY' ? @$node : ();
    $node->{additionalProperties} //= JSON::PP::false if ref $node eq 'HASH' && $node->{properties};
    return;
}

1;
