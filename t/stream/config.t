# What nginx -t says about mistakes in `stream`.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Stream;
use Test::Traffic::Util qw(read_file);

my $HTTP = <<'END';
limit_traffic_req_zone $http_x_user        zone=users:1m rate=1r/s;
limit_traffic_req_zone $limit_traffic_addr zone=plans:1m rate=$http_x_rate;
END
my $STREAM = <<'END';
limit_traffic_req_zone  $limit_traffic_addr      zone=rate:1m  rate=1r/s;
limit_traffic_req_zone  $ssl_preread_server_name zone=names:1m rate=1r/s;
limit_traffic_conn_zone $limit_traffic_addr      zone=open:1m;
END

# `$where` is "server" or "stream", or "config" for the server of `http`. The message must name the mistake's line.
sub refused {
    my ($where, $mistake, $message) = @_;
    my %text = (server => '', stream => '', config => '', $where => "\n$mistake # here\n");
    for my $blocks ([qw(http stream)], [qw(stream http)]) {
        my $stream = $STREAM . $text{stream} . servers(one => $text{server});
        my $nginx  = nginx(blocks => $blocks, http_config => $HTTP, config => $text{config}, stream_config => $stream);
        my $line   = 1 + (read_file($nginx->path('nginx.conf')) =~ s/# here.*//sr =~ tr/\n//);
        my ($is_valid, $output) = $nginx->check_config;
        like $is_valid ? 'accepted' : $output, qr/\[emerg\] .*\Q$message\E.* in \S+:$line$/m, "@$blocks: $mistake";
    }
    return;
}

my $FOREIGN = 'and can be used elsewhere only if an address as its key is its only variable';

refused(server => 'limit_traffic_req zone=rate status=429;',     '"status=429" cannot be used in "stream"');
refused(server => 'limit_traffic_ban zone=rate status=403;',     '"status=403" cannot be used in "stream"');
refused(server => 'limit_traffic_conn zone=open max=auto;',      '"max=auto" cannot be used in "stream"');
refused(server => "limit_traffic_req zone=rate phase=$_;",       '"access" or "preread"') for qw(accept precontent rewrite);
refused(config => 'limit_traffic_req zone=rate phase=preread;',  '"precontent" or "rewrite"');
refused(server => 'limit_traffic_req zone=users;',               qq{zone "users" belongs to "http", $FOREIGN});
refused(server => 'limit_traffic_ban zone=users;',               qq{zone "users" belongs to "http", $FOREIGN});
refused(server => 'limit_traffic_req zone=plans;',               qq{zone "plans" belongs to "http", $FOREIGN});
refused(config => 'limit_traffic_req zone=names;',               qq{zone "names" belongs to "stream", $FOREIGN});
refused(server => 'limit_traffic_req zone=names;',               'add "phase=preread"');
refused(server => 'limit_traffic_req zone=missing;',             '"missing"');
refused(server => 'limit_traffic_count zone=rate;',              '"rate"');
refused(server => 'limit_traffic_conn_zone all zone=z:1m;',      'directive is not allowed here');
refused(stream => 'limit_traffic_status 429;',                   'directive is not allowed here');
refused(stream => 'limit_traffic_rules zone=rate;',              'directive is not allowed here');

sub output_of {
    my ($stream) = @_;
    my ($is_valid, $output) = nginx(http_config => $HTTP, stream_config => $stream)->check_config;
    return $is_valid ? 'accepted' : $output;
}

is output_of($STREAM . servers(one => '')), 'accepted', 'without a mistake, all this is accepted';
is output_of(''), 'accepted', 'and so is a block without any variable';
like output_of('limit_traffic_conn_zone all zone=users:1m;'), qr/\[emerg\] .*"users"/, 'the blocks have one set of names';
like output_of('limit_traffic_conn_zone $uri zone=z:1m;'), qr/\[emerg\] .*unknown "uri" variable/, 'a variable of http';

done_testing;
