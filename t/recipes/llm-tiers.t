# nginx-conf/llm-tiers.conf, with each of its rules files.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $EXAMPLES = "$FindBin::Bin/../../nginx-conf";
my %KEY_OF   = (ada => 'key-1', bob => 'key-2', eve => 'key-3', stranger => 'key-0');

# Long windows in either format, so that none turns during the test.
my %LONGER = ('"1m"' => '"300d"', '"1d"' => '"365d"', 60e9 => 300 * 86_400 . '000000000', 86_400e9 => 365 * 86_400 . '000000000');

sub tiers {
    my ($file, $free_rule) = @_;
    my $rules = read_file("$EXAMPLES/$file");
    my $nginx = nginx(conf_file => "$EXAMPLES/llm-tiers.conf", files => { $file => $rules }, replace => { 'file=llm-tiers.json' => "file=$file" });
    my ($gateway, $api) = map { $nginx->client(port => $nginx->port($_)) } 18080, 18082;
    $nginx->start;

    # The prompt is empty, so a call reserves its `max_tokens`. The stand-in reports 30 tokens for each.
    my $ask = sub {
        my ($user, $model, $max_tokens) = @_;
        return $gateway->request(
            'POST /v1/chat/completions',
            headers => [ Authorization => "Bearer $KEY_OF{$user}" ],
            body    => qq({"model":"$model","max_tokens":$max_tokens})
        );
    };
    my $policy = sub { join ' ', $ask->(@_, 1)->{headers}{'ratelimit-policy'} =~ /;(q=\d+;w=\d+)/g };

    # The status, and what is left of each limit once this call has reserved its share.
    my $answer = sub { my $response = $ask->(@_); join ' ', $response->{status}, $response->{headers}{ratelimit} =~ /;a=(\d+)/g };

    is $ask->(qw(stranger small 1))->{status}, 401, 'an unknown key is turned away';
    is $policy->(qw(ada small)), 'q=10000;w=60 q=50000;w=86400',                   'the free tier';
    is $policy->(qw(eve large)), 'q=200000;w=60 q=5000000;w=86400 q=20;w=86400', 'the pro tier, on the large model';

    $rules =~ s/(?:"window"|"duration"): \K("\w+"|\d+)/$LONGER{$1}/g;
    $nginx->reload(files => { $file => $rules });
    is $answer->(qw(ada large 1000)),        '200 9000 49000 19', 'a call reserves what it asks for, and is one call of the model';
    is $answer->(qw(ada large:latest 1000)), '200 8970 48970 18', 'it is settled from the reply, and another name is the same model';
    is $answer->(qw(ada large 9950)),        '429 9940 49940 18', 'the minute refuses, and neither the day nor the model is charged';
    is $answer->(qw(bob small 1000)),        '200 9000 49000',    'another user has a budget of their own';
    like $ask->(qw(ada large 9950))->{body}, qr/"rate_limit_error".*tiers\/\Q$free_rule\E/, 'a refusal is for an LLM client, and names the rule';

    $ask->(qw(eve large 1000)) for 1 .. 20;
    is $answer->(qw(eve large 1000)), '429 199400 4999400 0', 'the cap refuses, and no tokens are charged';
    is $answer->(qw(eve small 1000)), '200 198400 4998400',   'other models stay open';

    api($api, "POST tiers/keys?rule=$free_rule&user_id=bob&cost=49500");
    $nginx->reload(files => { $file => $rules =~ s/\b10000\b/900000/r });
    is $answer->(qw(bob small 1000)), '429 850470 470', 'the day refuses, after a batch job is billed through the API';
    return $nginx->finish;
}

subtest 'our format'    => \&tiers, 'llm-tiers.json',      'free';
subtest "nogo's format" => \&tiers, 'llm-tiers-nogo.json', 'user_id.tier.free';
done_testing;
