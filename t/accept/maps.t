# A map can hide any variable from the check at load. None may harm a worker when there is no request yet.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Traffic;
use Test::Traffic::Connection;

my @VARIABLES = qw(
    args arg_a is_args query_string uri document_uri request request_uri request_method server_protocol scheme https
    host http_host http_user_agent http_cookie http_x_forwarded_for http_x_other cookie_a content_length content_type
    remote_user document_root realpath_root request_filename request_body request_body_file request_completion
    request_id request_length request_time status bytes_sent body_bytes_sent pipe limit_rate connection_requests
    connection_time sent_http_content_type sent_http_content_length sent_http_location sent_http_last_modified
    sent_http_connection sent_http_keep_alive sent_http_transfer_encoding sent_http_cache_control sent_http_x_other
    sent_trailer_a upstream_addr upstream_status upstream_response_time upstream_http_a upstream_cookie_a
    upstream_cache_status proxy_host proxy_add_x_forwarded_for fastcgi_script_name fastcgi_path_info gzip_ratio
    invalid_referer modern_browser msie uid_got uid_set http2 ssl_protocol ssl_server_name ssl_client_verify
    limit_req_status limit_traffic_status limit_traffic_zone limit_traffic_delay limit_traffic_remaining
    limit_traffic_max
);

my $config = join '', map { <<"END" } @VARIABLES;
    map \$$_ \$of_$_ { default key; ~(.+) key; }
    limit_traffic_count_zone \$of_$_ zone=$_:1m limit=2 window=1h;
    server {
        listen unix:\$TEST_NGINX_SERVER_ROOT/$_.plain;
        listen unix:\$TEST_NGINX_SERVER_ROOT/$_.proxy proxy_protocol;
        limit_traffic_count zone=$_ phase=accept;
    }
END
my $nginx = nginx(http_config => "variables_hash_max_size 4096; variables_hash_bucket_size 128;\n$config")->start;

for my $name (@VARIABLES) {
    my @plain   = (path => $nginx->path("$name.plain"));
    my @proxied = (path => $nginx->path("$name.proxy"), prefix => proxy_v1('192.0.2.1'));
    is join(' ', map { Test::Traffic::Connection->new(@$_)->status } \@plain, \@proxied, \@plain), '200 200 0', "\$$name";
}

$nginx->finish;
done_testing;
