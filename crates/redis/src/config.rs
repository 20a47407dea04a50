//! Where a store is, and how to sign in. No error made here quotes a URL, which may hold a password.

mod error;
mod tls;

use std::time::Duration;

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};

pub use error::ConfigError;
use tls::Tls;

/// What the URLs lead to.
#[derive(Clone, Debug)]
pub enum Layout {
    /// The one server.
    Single,
    /// Sentinels, which know the master with this name.
    Sentinel(String),
    /// Some nodes of a cluster.
    Cluster,
}

/// A store's checked settings.
#[derive(Clone)]
pub struct Config {
    pub(crate) layout: Layout,
    pub(crate) timeout: Duration,
    pub(crate) prefix: Vec<u8>,
    /// The servers that the URLs name.
    pub(crate) seeds: Vec<ConnectionInfo>,
    /// How to sign in to the servers that they point to.
    node_login: RedisConnectionInfo,
    pub(crate) tls: Tls,
}

impl Config {
    /// `authorities` are PEM certificates to trust in place of the system's.
    pub fn new(
        urls: &[&str],
        layout: Layout,
        timeout: Duration,
        prefix: &[u8],
        password: Option<&str>,
        authorities: Option<&[u8]>,
    ) -> Result<Self, ConfigError> {
        let parse = |(index, url): (usize, &&str)| parse_url(index + 1, url);
        let seeds = urls.iter().enumerate().map(parse).collect::<Result<Vec<_>, _>>()?;
        let first = seeds.first().ok_or(ConfigError::NoUrl)?.redis_settings().clone();
        let has_password = |seed: &ConnectionInfo| seed.redis_settings().password().is_some();
        match layout {
            Layout::Single if seeds.len() > 1 => return Err(ConfigError::SeveralUrls),
            Layout::Cluster if first.db() != 0 => return Err(ConfigError::ClusterDatabase),
            Layout::Single | Layout::Cluster if password.is_some() && seeds.iter().any(has_password) => {
                return Err(ConfigError::TwoPasswords);
            }
            _ => {}
        }
        let with_password =
            |login: RedisConnectionInfo| password.into_iter().fold(login, |login, text| login.set_password(text));
        let login_of = |seed: &ConnectionInfo| match layout {
            Layout::Sentinel(_) => seed.redis_settings().clone().set_db(0),
            _ => with_password(seed.redis_settings().clone()),
        };
        let node_login = with_password(match layout {
            // The URL's own password is the sentinel's.
            Layout::Sentinel(_) => {
                let login = RedisConnectionInfo::default().set_db(first.db());
                first.username().into_iter().fold(login, |login, user| login.set_username(user))
            }
            _ => first,
        });
        let seeds = seeds.iter().map(|seed| seed.clone().set_redis_settings(login_of(seed))).collect();
        let mut config = Self { layout, timeout, prefix: prefix.to_vec(), seeds, node_login, tls: Tls::default() };
        if let Some(pem) = authorities {
            config.tls_for("ca_file=")?.set_authorities(pem)?;
        }
        Ok(config)
    }

    /// Shows this certificate to servers that ask for one. Both are PEM, and `chain` begins with the client's own.
    pub fn set_client_certificate(&mut self, chain: &[u8], key: &[u8]) -> Result<(), ConfigError> {
        self.tls_for("cert_file=")?.set_client_certificate(chain, key)
    }

    /// Checks every server's certificate for this name, in place of the host that it was reached at.
    pub fn set_tls_name(&mut self, name: &[u8]) -> Result<(), ConfigError> {
        self.tls_for("tls_name=")?.set_name(name)
    }

    fn tls_for(&mut self, parameter: &'static str) -> Result<&mut Tls, ConfigError> {
        let all_speak_tls = self.seeds.iter().all(|seed| matches!(seed.addr(), ConnectionAddr::TcpTls { .. }));
        all_speak_tls.then_some(&mut self.tls).ok_or(ConfigError::NeedsTls(parameter))
    }

    /// The start of every key.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    /// A server that a seed has pointed to. It speaks TLS if the first seed does.
    pub(crate) fn node(&self, host: &str, port: u16) -> ConnectionInfo {
        let (seed, host) = (self.seeds[0].clone(), host.to_owned());
        let address = match seed.addr().clone() {
            ConnectionAddr::TcpTls { tls_params, .. } => {
                ConnectionAddr::TcpTls { host, port, insecure: false, tls_params }
            }
            _ => ConnectionAddr::Tcp(host, port),
        };
        seed.set_addr(address).set_redis_settings(self.node_login.clone())
    }

    /// `text` without any password: a server that does not know a command repeats its arguments.
    pub(crate) fn redact(&self, text: String) -> String {
        let logins = self.seeds.iter().map(ConnectionInfo::redis_settings).chain([&self.node_login]);
        let passwords = logins.filter_map(RedisConnectionInfo::password).filter(|password| !password.is_empty());
        let text = text.split(", with args beginning with").next().unwrap_or_default().to_owned();
        passwords.fold(text, |text, password| text.replace(password, "***"))
    }
}

fn parse_url(place: usize, url: &str) -> Result<ConnectionInfo, ConfigError> {
    let info = url.into_connection_info().map_err(|error| {
        // Up to the detail, which could quote the URL.
        ConfigError::Url(place, error.to_string().split(" - ").next().unwrap_or_default().to_owned())
    })?;
    match info.addr() {
        ConnectionAddr::TcpTls { insecure: true, .. } => Err(ConfigError::Insecure),
        _ => Ok(info),
    }
}
