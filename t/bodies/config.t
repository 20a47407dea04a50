# Mistakes in the directives for bodies are refused at load, with their cause.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $ZONE  = 'limit_traffic_count_zone all zone=z:1m limit=9 window=1h;';
my $LLM   = 'limit_traffic_llm on;';
my $PRICE = 'limit_traffic_llm_price input=1 output=1;';
my $nginx = nginx();

sub check {
    my ($directives, $http) = @_;
    return $nginx->configure(http_config => $ZONE . ($http // ''), config => "location / { $directives }")->check_config;
}

sub refused {
    my ($directives, $cause, $http) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($is_accepted, $output) = check($directives, $http);
    return like $is_accepted ? 'accepted' : $output, qr/\[emerg\].*\Q$cause\E.* in \S+:\d+/, substr $directives, 0, 110;
}

sub accepted {
    my (@config) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($is_accepted, $output) = check(@config);
    return ok($is_accepted, substr $config[0], 0, 110) || diag $output;
}

for my $field (qw(limit_traffic_request_field limit_traffic_response_field)) {
    my @fields = map { "$field \$f$_ f$_;" } 1 .. 17;
    refused("$field \$a;",    'invalid number of arguments');
    refused("$field a b;",    'invalid variable name "a"');
    refused("$field \$a $_;", 'names joined by dots') for '""', 'a..b', 'a[0]', '$uri', join('.', 1 .. 9), 'n' x 129;
    refused("$field \$a a; $field \$A b;", '"$A"');
    refused("$field \$uri a;",             '"uri"');
    refused($fields[-1],                   'at most 16 fields', join '', @fields[ 0 .. 15 ]);
    accepted(join '', @fields[ 0 .. 15 ]);
}
refused('limit_traffic_request_field $a a; limit_traffic_response_field $a a;', '"$a"');

refused('limit_traffic_llm;',       'invalid number of arguments');
refused('limit_traffic_llm yes;',   '"yes"');
refused("limit_traffic_llm on $_;", 'invalid number of tokens') for qw(default_output=x max_output=-1 max_output=50000000001);
refused('limit_traffic_llm on include_usage=maybe;',                'maybe');
refused('limit_traffic_llm on output=1;',                           '"output=1"');
refused('limit_traffic_llm off max_output=1;',                      '"max_output=1"');
refused("$LLM $LLM",                                                'duplicate');
refused('limit_traffic_llm_price input=1 cached=1;',                'output');
refused('limit_traffic_llm_price output=1 cached=1;',               'input');
refused('limit_traffic_llm_price input=0.5 output=1;',              'invalid price');
refused('limit_traffic_llm_price input=1 output=1 cached=-1;',      'invalid price');
refused('limit_traffic_llm_price input=1 output=1 other=1;',        '"other=1"');
refused("$PRICE $PRICE",                                            'duplicate');
refused('limit_traffic_response json;',                             '"json"');
refused('limit_traffic_response llm; limit_traffic_response grpc;', 'duplicate');

my $USE = 'limit_traffic_count zone=z';
refused("$USE cost=\$limit_traffic_llm_estimate;",                         'without "limit_traffic_llm on"');
refused("limit_traffic_llm off; $USE settle=\$limit_traffic_llm_tokens;",  'without "limit_traffic_llm on"', $LLM);
refused("$LLM $USE settle=\$limit_traffic_llm_spend;",                     'without "limit_traffic_llm_price"');
refused("$LLM $USE cost=\$limit_traffic_llm_tokens;",                      'only in "settle"');
refused("$LLM $USE cost=\$limit_traffic_llm_estimate phase=rewrite;",      'before the body is read');
refused("limit_traffic_request_field \$a a; $USE cost=\$a phase=rewrite;", 'before the body is read');
refused("$USE cost=\$a; limit_traffic_response_field \$a a;",              'only in "settle"');
refused(
    "$LLM limit_traffic_count zone=m phase=rewrite;",
    'before the body is read',
    'limit_traffic_count_zone $limit_traffic_llm_model zone=m:1m limit=9 window=1h;'
);
accepted("$USE cost=\$limit_traffic_llm_estimated_spend settle=\$limit_traffic_llm_spend;", "$LLM $PRICE");
accepted("$LLM $USE phase=rewrite settle=\$limit_traffic_llm_tokens;");

done_testing;
