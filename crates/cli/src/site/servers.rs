//! Finding a request's server, as far as the log tells.

use std::cmp::Reverse;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use limit_traffic_config::Directive;

use crate::conf::{Outline, Scope};
use crate::variables::{Compiler, Gap, NameTable, Pattern, Request};

/// The servers that listen on one port. The numbers are scopes.
struct Listeners {
    names: NameTable<usize>,
    patterns: Vec<(Pattern, usize)>,
    default: usize,
}

enum HostName {
    /// The variable that has it.
    Logged(usize),
    Given(String),
    Unknown,
}

pub struct Servers {
    host: HostName,
    /// The variable `$server_port`, and the servers of each port.
    by_port: Option<(usize, HashMap<Vec<u8>, Listeners>)>,
    all: Listeners,
    /// What the report must say of a guess.
    pub note: Option<String>,
}

impl Servers {
    /// `given` is the host of all requests. Where the log cannot tell servers apart, that with the most `own_limits`
    /// is taken.
    pub fn new(
        outline: &Outline,
        compiler: &mut Compiler<'_>,
        given: Option<&str>,
        logs: impl Fn(&str) -> bool,
        own_limits: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let servers: Vec<_> = outline.children(0).collect();
        given.inspect(|name| ["host", "http_host"].iter().for_each(|variable| compiler.assume(variable, name)));
        let logged = ["host", "http_host", "server_name"].into_iter().find(|name| logs(name));
        let host = match (given, logged.and_then(|name| compiler.variable(name).ok())) {
            (Some(name), _) => HostName::Given(name.into()),
            (None, logged) => logged.map_or(HostName::Unknown, HostName::Logged),
        };
        let mut by_port = HashMap::default();
        let port = compiler.variable("server_port").ok();
        for port in servers.iter().flat_map(|(_, server)| ports_of(server)).filter(|_| port.is_some()) {
            if !by_port.contains_key(&port) {
                let own: Vec<_> =
                    servers.iter().copied().filter(|(_, server)| ports_of(server).contains(&port)).collect();
                by_port.insert(port.clone(), Listeners::new(&own, |listen| port_of(listen) == port, compiler)?);
            }
        }
        // A server without limits or TLS is most often one that only redirects to HTTPS.
        let has_tls = |server: &Scope| server.named("listen").flat_map(|it| &it.arguments).any(|word| word.is("ssl"));
        let mut ranked = servers.clone();
        ranked.sort_by_key(|(index, server)| Reverse((own_limits(*index), has_tls(server))));
        let mut all = Listeners::new(&ranked, |_| matches!(host, HostName::Logged(_) | HostName::Given(_)), compiler)?;
        if !matches!(host, HostName::Unknown) && !servers.iter().any(|(_, it)| it.named("listen").any(is_default)) {
            all.default = servers[0].0;
        }
        let note = match host {
            _ if servers.len() == 1 => None,
            HostName::Unknown if port.is_some() => {
                Some("The log lacks $host, so each request goes to the default server of its port.".into())
            }
            HostName::Unknown => Some(format!(
                "The log lacks $host, so all requests go to the server in {}. Choose another with --server.",
                outline.scopes[all.default].position
            )),
            _ => shared_name(&ranked, given).filter(|_| port.is_none()).map(|(name, server)| {
                format!(
                    "The log lacks $server_port, so all requests for \"{name}\" go to the server in {}.",
                    server.position
                )
            }),
        };
        Ok(Self { host, by_port: port.map(|port| (port, by_port)), all, note })
    }

    /// Why no request can come to this server, if none can.
    pub fn gap(&self, server: usize) -> Option<Gap> {
        let mut listeners = self.by_port.iter().flat_map(|(_, it)| it.values()).chain([&self.all]);
        match &self.host {
            HostName::Unknown if listeners.all(|it| it.default != server) => {
                Some(Gap("the log lacks $host, which would tell its server's requests; see --server".into()))
            }
            HostName::Given(name) if listeners.all(|it| it.find_given(name) != server) => {
                Some(Gap(format!("its server is not that of \"{name}\"")))
            }
            _ => None,
        }
    }

    pub fn find(&self, request: &mut Request<'_>) -> usize {
        let of_port = self.by_port.as_ref().and_then(|(port, listeners)| {
            let port = request.value(*port);
            listeners.get(request.bytes(port))
        });
        let listeners = of_port.unwrap_or(&self.all);
        let header = match &self.host {
            HostName::Logged(variable) => request.value(*variable),
            HostName::Given(name) => request.keep(name.as_bytes()),
            HostName::Unknown => return listeners.default,
        };
        let host = request.host_in(header);
        let by_name = listeners.names.find(request.bytes(host));
        let by_pattern =
            || listeners.patterns.iter().find(|(it, _)| request.matches(it, host)).map(|(_, scope)| *scope);
        by_name.or_else(by_pattern).unwrap_or(listeners.default)
    }
}

impl Listeners {
    /// Only a `listen` that `counts` can make its server the default.
    fn new(
        servers: &[(usize, &Scope)],
        counts: impl Fn(&Directive) -> bool,
        compiler: &mut Compiler<'_>,
    ) -> Result<Self> {
        let default = servers.iter().find(|(_, server)| server.named("listen").any(|it| is_default(it) && counts(it)));
        let mut listeners =
            Self { names: NameTable::default(), patterns: Vec::new(), default: default.unwrap_or(&servers[0]).0 };
        for (index, server) in servers {
            for directive in server.named("server_name") {
                for name in &directive.arguments {
                    let Some(pattern) = name.strip_prefix(b"~") else {
                        listeners.names.add_host(name, *index);
                        continue;
                    };
                    let pattern =
                        Pattern::new(pattern, true, &directive.position, compiler).map_err(|gap| anyhow!(gap.0))?;
                    listeners.patterns.push((pattern, *index));
                }
            }
        }
        Ok(listeners)
    }

    fn find_given(&self, name: &str) -> usize {
        let name = name.to_ascii_lowercase().into_bytes();
        let by_pattern = || self.patterns.iter().find(|(pattern, _)| pattern.is_match(&name)).map(|(_, scope)| *scope);
        self.names.find(&name).or_else(by_pattern).unwrap_or(self.default)
    }
}

fn is_default(listen: &Directive) -> bool {
    listen.arguments.iter().any(|word| word.is("default_server") || word.is("default"))
}

fn port_of(listen: &Directive) -> Vec<u8> {
    let port = listen.arguments.first().and_then(|address| address.rsplit(|byte| *byte == b':').next());
    port.filter(|port| port.iter().all(u8::is_ascii_digit)).unwrap_or(b"80").into()
}

fn ports_of(server: &Scope) -> Vec<Vec<u8>> {
    let ports: Vec<_> = server.named("listen").map(port_of).collect();
    if ports.is_empty() { vec![b"80".into()] } else { ports }
}

/// The first name that several servers have, and the first of them. A server without a name has the empty one. If one
/// is `given`, no other counts.
fn shared_name<'a>(servers: &[(usize, &'a Scope)], given: Option<&str>) -> Option<(String, &'a Scope)> {
    let mut seen = HashMap::default();
    servers.iter().find_map(|(index, server)| {
        let names: Vec<_> = server.named("server_name").flat_map(|it| &it.arguments).map(ToString::to_string).collect();
        let mut names = if names.is_empty() { vec![String::new()] } else { names }.into_iter();
        names.find_map(|name| {
            let (first, first_server) = *seen.entry(name.clone()).or_insert((*index, *server));
            (first != *index && given.is_none_or(|given| given == name)).then_some((name, first_server))
        })
    })
}
