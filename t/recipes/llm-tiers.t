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

    my $ask    = sub { $gateway->get("/v1/models/$_[1]/chat?tokens=$_[2]", Authorization => "Bearer $KEY_OF{ $_[0] }") };
    my $policy = sub { join ' ', $ask->(@_, 0)->{headers}{'ratelimit-policy'} =~ /;(q=\d+;w=\d+)/g };

    # The status, and what is left of each limit once this call has reserved its share.
    my $answer = sub { my $response = $ask->(@_); join ' ', $response->{status}, $response->{headers}{ratelimit} =~ /;a=(\d+)/g };

    is $ask->(qw(stranger small 0))->{status}, 401, 'an unknown key is turned away';
    is $policy->(qw(ada small)), 'q=10000;w=60 q=50000;w=86400',                   'the free tier';
    is $policy->(qw(eve large)), 'q=200000;w=60 q=5000000;w=86400 q=20;w=86400', 'the pro tier, on the large model';

    $rules =~ s/(?:"window"|"duration"): \K("\w+"|\d+)/$LONGER{$1}/g;
    $nginx->reload(files => { $file => $rules });
    is $answer->(qw(ada large 9500)), '200 9000 49000 19', 'a call reserves 1000 tokens, and is one call of the model';
    is $answer->(qw(ada large 1)),    '429 500 40500 19',  'the minute refuses, and neither the day nor the model is charged';
    is $answer->(qw(bob small 100)),  '200 9000 49000',    'another user has a budget of their own';

    $ask->(qw(eve large 100)) for 1 .. 20;
    is $answer->(qw(eve large 100)), '429 198000 4998000 0', 'the cap refuses, and no tokens are charged';
    is $answer->(qw(eve small 100)), '200 197000 4997000',   'other models stay open';

    api($api, "POST tiers/keys?rule=$free_rule&user_id=bob&cost=49500");
    $nginx->reload(files => { $file => $rules =~ s/\b10000\b/900000/r });
    is $answer->(qw(bob small 1)), '429 850400 400', 'the day refuses, after a stream is billed through the API';
    return $nginx->finish;
}

subtest 'our format'    => \&tiers, 'llm-tiers.json',      'free';
subtest "nogo's format" => \&tiers, 'llm-tiers-nogo.json', 'user_id.tier.free';
done_testing;
