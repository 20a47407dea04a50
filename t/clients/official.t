# The official Python clients of OpenAI, Anthropic and gRPC, through nginx to mock upstreams.
# This file has the configuration, and the test_*.py beside it have the calls and the assertions.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $PYTHON = "$FindBin::Bin/../../build/clients/venv/bin/python";
-x $PYTHON or die "the clients are not installed. Run: TESTS=t/clients/official.t scripts/test.sh installed\n";

my $nginx = nginx(http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone $http_x_key zone=tokens:1m limit=5000 window=1h;
    limit_traffic_count_zone $http_x_key zone=hourly:1m limit=1    window=1h;
    limit_traffic_count_zone $http_x_key zone=brief:1m  limit=1    window=700ms;
    limit_traffic_conn_zone  $http_x_key zone=streams:1m;
    limit_traffic_req_zone   $http_x_key zone=calls:1m  rate=1r/h;
HTTP
    location /limits/ { limit_traffic_api; }

    location /llm/ {
        limit_traffic_llm on;
        limit_traffic_response llm;
        limit_traffic_inherit merge;
        limit_traffic_count zone=tokens cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
        proxy_http_version 1.1;
        proxy_buffering off;

        location /llm/open/     { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_models/; }
        location /llm/buffered/ { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_models/; proxy_buffering on; }
        location /llm/hourly/   { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_models/; limit_traffic_count zone=hourly; }
        location /llm/brief/    { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_models/; limit_traffic_count zone=brief; }
    }

    location /echo. {
        limit_traffic_response grpc;

        location /echo.Hourly/ { grpc_pass 127.0.0.1:$TEST_NGINX_PORT_echo; limit_traffic_count zone=hourly; }
        location /echo.Brief/  { grpc_pass 127.0.0.1:$TEST_NGINX_PORT_echo; limit_traffic_count zone=brief; }
        location /echo.Huge/   { grpc_pass 127.0.0.1:$TEST_NGINX_PORT_echo; limit_traffic_count zone=tokens cost=9000; }
        location /echo.Long/ {
            limit_traffic_conn  zone=streams max=1;
            limit_traffic_req   zone=calls burst=1 nodelay;
            limit_traffic_count zone=tokens;
            grpc_pass 127.0.0.1:$TEST_NGINX_PORT_echo;
        }
    }
SERVER

local @ENV{qw(HTTP1_PORT HTTP2_PORT MODELS_PORT ECHO_PORT)} = ($nginx->port, map { $nginx->port($_) } qw(http2 models echo));

# The clients would take a proxy, credentials and other settings from these.
delete local @ENV{ grep { /_proxy$|^(?:openai|anthropic|grpc|otel)_/i } keys %ENV };

# One process runs them all, since importing the clients takes longer than most of the tests. On a busy machine that
# can outlast the harness's usual wait. The limit is for a client that wrongly sleeps until an hour's window ends.
open my $python, '-|', 'sh', '-c', 'exec timeout 90 "$0" -B -m unittest discover --verbose -s "$1" 2>&1', $PYTHON, $FindBin::Bin
    or die "cannot run Python: $!\n";
my $output = join '', <$python>;
close $python;
is $?, 0, 'the clients behave as documented' or diag $output;
like $output, qr/\($_\..*\.\.\. ok$/m, "$_ ran" for qw(test_llm.OpenAI test_llm.Anthropic test_grpc.Grpc);

$nginx->finish;
done_testing;
