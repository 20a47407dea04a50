# Every ```nginx block of README.md and docs/ passes nginx -t. Each stands alone, with its own zones.
#
# - A block with `http {`, `stream {` or `load_module` in the first column is a main level. It gets any missing `events`.
# - Any other is the inside of `http`. Its lines from the first `location` in the first column on go into a server.
# - A bare name in `proxy_pass http://NAME` gets an upstream, and a server without `listen` gets one on loopback.
# - Paths under /etc, /run and /var move into the test's directory.
#
# A page supplies a file to all its blocks, beside nginx.conf or at such a path, in one of two ways:
#
#     <!-- file: plans.json -->       on the line before a fenced block, which is then its text
#     <!-- file: redis.password       with text that readers do not see
#     TEXT
#     -->

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use List::Util qw(uniq);
use Test::Traffic;
use Test::Traffic::Util qw(read_file write_file);

my $ROOT        = abs_path("$FindBin::Bin/../..");
my $SYSTEM_PATH = qr{(?<![\w/.])/(?:etc|run|var)/[^\s;"']*};

sub files_of {
    my ($page) = @_;
    return $page =~ /^<!-- file: (\S+) -->\n```\w*\n(.*?)^```$/msg, $page =~ /^<!-- file: (\S+)\n(.*?)^-->$/msg;
}

sub whole_configuration {
    my ($text) = @_;
    if ($text !~ /^(?:(?:http|stream)\s*\{|load_module\b)/m) {
        $text =~ s/^(location\b.*)/server {\n$1}\n/ms;
        $text = "http {\n$text}\n";
    }
    $text .= "events {}\n" if $text !~ /^events\b/m;

    for my $name (uniq $text =~ m{\bproxy_pass\s+http://([\w-]+)[/;]}g) {
        next if $text =~ /\bupstream\s+\Q$name\E\s/;
        $text =~ s/^(http\s*\{)/$1 upstream $name { server 127.0.0.1:3000; }/m;
    }
    $text =~ s/\b(server\s*\{)(?![^{}]*\blisten\b)/$1 listen 127.0.0.1:18080;/g;
    return $text;
}

sub loads {
    my ($name, $block, %files) = @_;
    my $nginx = nginx(files => \%files);
    my $text  = whole_configuration($block);
    make_path(dirname($nginx->path("${_}x"))) for $text =~ /($SYSTEM_PATH)/g;
    write_file($nginx->path('example.conf'), $text =~ s/($SYSTEM_PATH)/\$TEST_NGINX_SERVER_ROOT$1/gr);

    my ($is_valid, $output) = $nginx->configure(conf_file => $nginx->path('example.conf'))->check_config;
    return ok($is_valid, $name) || diag $output;
}

my $blocks = 0;
for my $path ("$ROOT/README.md", glob "$ROOT/docs/{,reference/}*.md") {
    my $page = read_file($path);
    while ($page =~ /^( *)```nginx\n(.*?)^\1```$/msg) {
        my ($indent, $block, $line) = ($1, $2, 1 + substr($page, 0, $-[0]) =~ tr/\n//);
        loads(substr($path, 1 + length $ROOT) . ":$line", $block =~ s/^$indent//mgr, files_of("$page"));
        $blocks++;
    }
}
ok $blocks, 'the pages have examples';

my $page = "<!-- file: shown.conf -->\n```\ninclude /etc/nginx/hidden.conf;\n```\n<!-- file: /etc/nginx/hidden.conf\ngzip on;\n-->\n";
is_deeply +{ files_of($page) }, { 'shown.conf' => "include /etc/nginx/hidden.conf;\n", '/etc/nginx/hidden.conf' => "gzip on;\n" },
    'a page supplies files in both ways';
loads('a block finds such a file', "include /etc/nginx/hidden.conf;\n", files_of($page));

done_testing;
