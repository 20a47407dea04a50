package Test::Traffic::Config;

# Turns a server's options into the text of its nginx.conf.

use strict;
use warnings;

use Carp qw(croak);

use Test::Traffic::Env qw(module_path nginx_version stream_module_path);
use Test::Traffic::Util qw(read_file);

sub render {
    my ($server, $options) = @_;
    my $text = $options->{conf_file} ? _from_file($server, $options) : _from_sections($server, $options);
    return expand($server, _preamble($options, $text) . $text);
}

sub expand {
    my ($server, $text) = @_;
    $text =~ s/\$TEST_NGINX_(\w+)/_placeholder($server, $1)/ge;
    return $text;
}

sub _placeholder {
    my ($server, $name) = @_;
    return $server->port          if $name eq 'SERVER_PORT';
    return $server->backend->port if $name eq 'BACKEND_PORT';
    return $server->dir           if $name eq 'SERVER_ROOT';
    return $server->path('html')  if $name eq 'HTML_DIR';
    return $server->port($1)      if $name =~ /^PORT_(\w+)/;
    return $ENV{"TEST_NGINX_$name"} // croak "\$TEST_NGINX_$name is not set";
}

sub _modules {
    my ($options, $text) = @_;
    my $place = $options->{stream_module} // ($text =~ /^stream\s*\{/m ? 'before' : 'absent');
    return module_path() if $place eq 'absent';
    return stream_module_path(), module_path() if $place eq 'before';
    return module_path(), stream_module_path() if $place eq 'after';
    croak "stream_module cannot be \"$place\"";
}

sub _preamble {
    my ($options, $text) = @_;
    return join '', map { "$_;\n" } (
        (map { qq{load_module "$_"} } _modules($options, $text)),

        # Otherwise root's workers become `nobody`, who cannot enter the directory.
        ($> == 0 ? 'user root' : ()),
        'pid logs/nginx.pid',
        "error_log logs/error.log $options->{log_level}",
        map { "env $_" } sort keys %{ $options->{env} },
    );
}

# The compiled-in paths belong to the system's nginx.
sub _temp_paths {
    my ($existing) = @_;
    return join '', map { "    ${_}_temp_path ${_}_temp;\n" }
        grep { $existing !~ /\b${_}_temp_path\b/ } qw(client_body proxy fastcgi uwsgi scgi);
}

# `reuseport` spreads connections over the workers, even on an idle machine.
sub _listen {
    my ($server) = @_;
    my ($http1, $http2) = map { "listen 127.0.0.1:$_ reuseport" } $server->port, $server->port('http2');
    return nginx_version() >= 1_025_001 ? "$http1; $http2; http2 on;" : "$http1; $http2 http2;";
}

sub _from_sections {
    my ($server, $options) = @_;
    my %blocks = (
        http   => _http_block($server, $options),
        stream => defined $options->{stream_config} ? "stream {\n$options->{stream_config}\n}\n" : '',
    );
    my $main = $options->{main_config} // '';
    return join '', "worker_processes $options->{workers};\n$main\nevents { worker_connections 512; }\n",
        @blocks{ @{ $options->{blocks} // [qw(http stream)] } };
}

sub _http_block {
    my ($server, $options) = @_;
    my ($http, $config) = map { $options->{$_} // '' } qw(http_config config);
    my $listen     = _listen($server);
    my $temp_paths = _temp_paths($http);
    my $access_log = $http =~ /^\s*access_log\b/m ? '' : 'access_log logs/access.log;';
    return <<"END";
http {
$temp_paths
    $access_log
$http
    server {
        $listen
        server_name localhost;
$config
    }
}
END
}

sub _from_file {
    my ($server, $options) = @_;
    my $text = read_file($options->{conf_file}) or croak "cannot read $options->{conf_file}";

    my $replace = $options->{replace} // {};
    for my $old (sort keys %$replace) {
        $text =~ s/\Q$old\E/$replace->{$old}/g or croak "\"$old\" is not in $options->{conf_file}";
    }
    $text =~ s/^\s*(?:load_module|user|pid|daemon|error_log)\s[^;\$]*;//mg;

    for my $written ($text =~ /\blisten\s+(?:\S+:)?(\d+)[\s;]/g) {
        my $address = '127.0.0.1:' . $server->port($written);
        $text =~ s/\blisten\s+(?:\S+:)?$written\b/listen $address/g;
        $text =~ s/\b(?:127\.0\.0\.1|localhost):$written\b/$address/g;
    }

    my $defaults = _temp_paths($text);
    $defaults .= "    access_log logs/access.log;\n" if $text !~ /^\s*access_log\b/m;
    $text =~ s/^(http\s*\{)/$1\n$defaults/m;
    return $text;
}

1;
